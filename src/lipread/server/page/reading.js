// Sending a file to be read, and putting the server's events into its transcript.

import { events, form, send, ServerError } from "./api.js";
import { clock } from "./dom.js";
import { modelNamed } from "./models.js";

export async function read(transcript, signal) {
  const { file, isSample, options: { model, lipsOnly, cropped, language, prompt } } = transcript;
  const report = (text, share = null) => transcript.update({ state: "reading", progress: { text, share } });
  const count = (faces) => {
    const faceCount = Math.max(0, ...faces.map(({ face }) => (face ?? -1) + 1));
    if (faceCount > transcript.faceCount) transcript.update({ faceCount });
  };
  const body = form({
    // The sample's sentence is for the bundled model, and a first try should not wait for a download.
    model: (isSample && modelNamed(modelNamed(model)?.lips_model)?.id) || model,
    language,
    prompt,
    cropped,
    modality: lipsOnly && "video",
    "response_format": "verbose_json",
    "include[]": "mouths",
    stream: true,
    file,
  });
  report("Sending the file…");
  for await (const event of events(await send("v1/audio/transcriptions", { method: "POST", body, signal }))) {
    const { type, duration, seconds } = event;
    if (type === "transcript.download") {
      const size = `${Math.round(event.bytes / 1e6)} of ${Math.round(event.total / 1e6)} MB`;
      if (event.bytes === event.total) report(`Preparing ${event.name}, which is done once…`);
      else report(`Downloading ${event.name}, which is done once: ${size}`, event.bytes / event.total);
    } else if (type === "transcript.started") {
      transcript.update({ media: event });
    } else if (type === "transcript.progress") {
      transcript.mouths.push(...event.mouths);
      count(event.mouths);
      report(
        `Reading: ${clock(seconds)}${duration ? ` of ${clock(duration)}` : ""}`,
        duration && seconds / duration,
      );
    } else if (type === "transcript.segment") {
      count([event.segment]);
      transcript.update({ segments: [...transcript.segments, event.segment] });
    } else if (type === "transcript.text.done") {
      return transcript.finish(event);
    }
  }
  throw new ServerError("The server stopped before the end of the file.");
}
