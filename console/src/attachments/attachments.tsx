import { useEffect, useState } from "react";
import { perform } from "../actions/store.ts";
import { fetchFile, saveFile } from "../api/http.ts";
import type { AttachmentFragment } from "../api/operations.ts";
import { sizeText, visible } from "../components/format.ts";

const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;
const SOUND = /^audio\/[\w.-]+$/;
/** A larger file is fetched only when it is asked for. */
const PREVIEW_MAX_BYTES = 8_000_000;

export function Attachments({ of }: { of: AttachmentFragment[] }) {
  if (of.length === 0) return null;
  return (
    <ul className="attachments">
      {of.map((file) => (
        <li key={file.id}>
          {file.bytes <= PREVIEW_MAX_BYTES && (PICTURE.test(file.type) || SOUND.test(file.type)) && (
            <Preview file={file} />
          )}
          <p>
            <button
              type="button"
              className="link"
              title="Download"
              onClick={() =>
                perform(
                  `download ${file.id}`,
                  "Download",
                  async () => void saveFile(file.name, await fetchFile(file.id)),
                )
              }
            >
              {visible(file.name)}
            </button>{" "}
            <span className="muted">
              {sizeText(file.bytes)}
              {file.problem && ` · ${file.problem}`}
            </span>
          </p>
        </li>
      ))}
    </ul>
  );
}

/** A file that cannot be fetched or decoded has no preview. Its download says why. */
function Preview({ file: { id, name, type } }: { file: AttachmentFragment }) {
  const [address, setAddress] = useState<string>();
  useEffect(() => {
    const loading = fetchFile(id, type).then(URL.createObjectURL, () => undefined);
    void loading.then(setAddress);
    return () => void loading.then((loaded) => loaded && URL.revokeObjectURL(loaded));
  }, [id, type]);
  if (!address) return null;
  const hide = () => setAddress(undefined);
  if (PICTURE.test(type)) return <img src={address} alt={name} onError={hide} />;
  // biome-ignore lint/a11y/useMediaCaption: its transcript is shown with the message
  return <audio src={address} controls aria-label={name} onError={hide} />;
}
