// Boxes round the mouths, each in its face's colour.

const WIDTH = 720;
// Light enough to carry dark text. The subtitles have the same, from text/captions.py.
const COLOURS = [
  ...["#6ff5ee", "#ffc857", "#ff9ecb", "#a5b8ff", "#b6f27c", "#ff9b73", "#3ec98a", "#d98bf5"],
  ...["#fff36b", "#4db2ff", "#ff7079", "#cfd6d8", "#c9a26b", "#a8b545", "#ffdcc4", "#35b5b0"],
];
const GOLDEN_ANGLE = 137.5;
const DARK = "#0b2325";

/** A speaker's colour, by their number. */
export const colourOf = (number) => COLOURS[number] ?? `hsl(${(number * GOLDEN_ANGLE) % 360} 70% 78%)`;

/** A mouth may have a `label` and a `colour`. The canvas takes the video's shape, to be fitted alike. */
export function drawMouths(canvas, video, mouths) {
  const rows = Math.round((WIDTH * video.videoHeight) / video.videoWidth) || 1;
  if (canvas.width !== WIDTH || canvas.height !== rows) Object.assign(canvas, { width: WIDTH, height: rows });
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, WIDTH, rows);
  // The canvas's pixels in one of the screen's, so that lines and names have one size on any screen.
  const unit = Math.max(WIDTH / canvas.clientWidth, rows / canvas.clientHeight);
  for (const { face, x, y, size, label, colour = colourOf(face) } of mouths) {
    const [width, height] = [0.8 * size * WIDTH, 0.46 * size * WIDTH];
    pen.beginPath();
    pen.roundRect(x * WIDTH - width / 2, y * rows - height / 2, width, height, height / 5);
    Object.assign(pen, { strokeStyle: `${DARK}99`, lineWidth: 4.5 * unit }).stroke();
    Object.assign(pen, { strokeStyle: colour, lineWidth: 2.5 * unit }).stroke();
    if (label) drawName(pen, label, colour, x * WIDTH, y * rows + height / 2, unit);
  }
}

function drawName(pen, name, colour, middle, top, unit) {
  Object.assign(pen, { font: `600 ${13 * unit}px sans-serif`, textAlign: "center", textBaseline: "middle" });
  const [width, height] = [pen.measureText(name).width + 12 * unit, 20 * unit];
  pen.beginPath();
  pen.roundRect(middle - width / 2, top + 4 * unit, width, height, 6 * unit);
  Object.assign(pen, { fillStyle: colour }).fill();
  Object.assign(pen, { fillStyle: DARK }).fillText(name, middle, top + 4.5 * unit + height / 2);
}
