import { STREAM_PREFIX } from "../log/streams.ts";

const TRIGGER_PREFIX = `${STREAM_PREFIX}trigger-`;

export const triggerStream = (name: string): string => TRIGGER_PREFIX + name;

export const deliveryStream = (trigger: string, id: string): string => `${TRIGGER_PREFIX}${trigger}.${id}`;
