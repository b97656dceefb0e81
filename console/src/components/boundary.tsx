import { Component, type ReactNode } from "react";

interface Props {
  fallback(error: Error): ReactNode;
  children: ReactNode;
}

/** Keeps what cannot be rendered from blanking the page. */
export class Boundary extends Component<Props, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    return this.state.error ? this.props.fallback(this.state.error) : this.props.children;
  }
}
