// The markup of the phrase board. Importing this module puts it on the page.

import { find } from "./dom.js";

find("#phrases").innerHTML = `
  <div class="card stage">
    <div class="screen mirrored">
      <video muted playsinline aria-label="Your camera" hidden></video>
      <canvas aria-hidden="true"></canvas>
      <div class="cover">
        <h2>Mouth it, and hear it spoken</h2>
        <p>Record your own phrases, in any language. Three takes of each work best.</p>
        <p class="problem" role="alert"></p>
        <p class="instead">With no camera, you can still load a book, and tap a phrase to say it.</p>
      </div>
      <p class="hint" role="status"></p>
    </div>
    <div class="row"><button class="primary camera">Start the camera</button></div>
  </div>
  <div class="column">
    <div id="speak" class="card">
      <h2>Speak</h2>
      <p id="phrase-status" class="note" role="status" tabindex="-1"></p>
      <p id="spoken" dir="auto"></p>
      <div id="candidates" class="candidates" role="group" aria-label="Candidates"></div>
      <div id="phrase-actions" class="row"></div>
      <button id="waiting" class="quiet" hidden>Show what I just mouthed</button>
      <ul id="unsaved" aria-live="polite"></ul>
    </div>
    <div id="book-card" class="card">
      <h2>Your phrases</h2>
      <form id="new-phrase" class="row">
        <input name="phrase" aria-label="A new phrase" placeholder="I would like some water" dir="auto"
               aria-describedby="new-phrase-problem" autocomplete="off" required>
        <button class="primary">Record</button>
      </form>
      <p id="new-phrase-problem" class="note fault" role="alert"></p>
      <div class="last-change" hidden>
        <span id="last-change" role="status"></span>
        <button id="undo" aria-describedby="last-change">Undo</button>
      </div>
      <p id="book-status" class="note" role="status"></p>
      <ul id="book" class="list"></ul>
      <details id="bin" hidden>
        <summary></summary>
        <ul class="list"></ul>
        <button id="empty-bin" class="quiet">Empty the bin</button>
      </details>
      <div class="row">
        <button id="download-book" hidden>Download the book</button>
        <button id="load-book">Load a book</button>
        <input id="book-file" type="file" hidden>
      </div>
      <label hidden>Usual voice <select id="voice"></select></label>
    </div>
  </div>
  <dialog id="confirm-emptying" aria-labelledby="emptying-title">
    <form method="dialog">
      <h2 id="emptying-title">Delete all that is in the bin?</h2>
      <p class="note">This cannot be undone.</p>
      <div class="row">
        <button class="primary">Keep it</button>
        <button id="delete-for-good">Delete for good</button>
      </div>
    </form>
  </dialog>
`;
