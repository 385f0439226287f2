// The live panel. `createPanel` knows nothing of widgets: give it an element and a way to send,
// and call `update` with each state. The default export connects it to anywidget.
//
// panel.d.ts has the shapes of the state, whose `html` is already escaped, and of the messages.

const FOCUS_KEY = "F8";
// A second press or click this soon after a decision was meant for the same step.
export const REPEAT_MS = 500;
// Long enough for a cell that was moved to draw its panel again.
const ABANDONED_MS = 2000;
const INDENT = "    ";

const button = (act, label, key, primary = false) =>
  `<button type="button" data-act="${act}" data-key="${key.replace("Escape", "Esc")}" aria-keyshortcuts="${key}"
    class="${primary ? "cave-primary" : ""}">${label}</button>`;
const HINT = `<span class="cave-hint">${FOCUS_KEY} for keys</span>`;

const TEMPLATE = `
  <div class="cave-body"></div>
  <p class="cave-question" data-mode="confirm"></p>
  <div class="cave-row" data-mode="confirm" role="group" aria-label="Confirm">
    ${button("approve", "Yes", "Y", true)} ${button("refuse", "No", "N")} ${HINT}
  </div>
  <div class="cave-row" data-mode="step" role="group" aria-label="Decide on this step">
    ${button("approve", "Approve", "Y", true)} ${button("edit", "Edit", "E")}
    ${button("reject", "Reject", "N")} ${button("rest", "Approve the rest", "A")}
    ${button("keep", "Approve and keep", "K")} ${HINT}
  </div>
  <div class="cave-row" data-mode="edit">
    ${button("run", "Run", "Shift+Enter", true)} ${button("cancel", "Cancel", "Escape")}
  </div>
  <div class="cave-row" data-mode="reject">
    <input type="text" aria-label="Reason for rejecting"
      placeholder="Say why and the model tries again, or leave empty to end">
    ${button("refuse", "Reject", "Enter", true)} ${button("cancel", "Cancel", "Escape")}
  </div>
  <div class="cave-status">
    <span class="cave-spinner" aria-hidden="true"></span>
    <span class="cave-facts"></span>
    ${button("stop", "Stop", "S")}
  </div>
  <div class="cave-announcer" role="status"></div>`;

const KEYS = {
  busy: { s: "stop" },
  confirm: { y: "approve", n: "refuse", s: "stop" },
  step: { y: "approve", e: "edit", n: "reject", a: "rest", k: "keep", s: "stop" },
  edit: { "shift+enter": "run", "ctrl+enter": "run", escape: "cancel" },
  reject: { enter: "refuse", escape: "cancel" },
};

/** Make `node`'s children like `wanted`'s, keeping what is equal, and so selection and scroll. */
export function patch(node, wanted) {
  const have = [...node.childNodes].filter((child) => child.nodeName !== "TEXTAREA");
  const want = [...wanted.childNodes];
  have.slice(want.length).forEach((child) => child.remove());
  want.forEach((next, index) => {
    const old = have[index];
    if (!old) node.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
    } else if (!old.isEqualNode(next)) {
      for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
        if (name === "open" && old.toggledByUser) continue;
        if (next.hasAttribute(name)) old.setAttribute(name, next.getAttribute(name));
        else old.removeAttribute(name);
      }
      patch(old, next);
    }
  });
}

function chord(event) {
  const held = [(event.ctrlKey || event.metaKey) && "ctrl", event.altKey && "alt", event.shiftKey && "shift"];
  return [...held.filter(Boolean), event.key.toLowerCase()].join("+");
}

/** Jupyter keeps its own shortcuts, but for those that edit text or would run the cell again. */
function isForHost(event) {
  if (event.target.matches("input, textarea")) return chord(event) === "ctrl+s";
  return (event.ctrlKey || event.metaKey || event.altKey) && event.key !== "Enter";
}

function duration(seconds) {
  const whole = Math.floor(seconds);
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

/** What the panels of one run share, so that the keyboard follows from one card to the next. */
export function createRun(signal) {
  const run = { hasFocus: false, hasKeys: false, stopping: false, decidedId: null, decidedAt: -Infinity };
  const note = (event) => {
    run.hasFocus = Boolean(run.root?.contains(event.target));
    run.hasKeys = run.hasFocus && event.type === "keydown";
  };
  for (const type of ["keydown", "pointerdown"]) {
    window.addEventListener(type, note, { capture: true, signal });
  }
  return run;
}

/** Draw one card's panel in `root`. */
export function createPanel(root, send, run) {
  run.root = root;
  root.classList.add("cave", "cave-live", "jp-RenderedHTMLCommon");
  root.tabIndex = -1;
  root.setAttribute("role", "region");
  root.setAttribute("aria-label", "Cave agent");
  root.innerHTML = TEMPLATE;

  const find = (selector) => root.querySelector(selector);
  const reason = find("input");
  const editor = Object.assign(document.createElement("textarea"), { spellcheck: false });
  editor.setAttribute("aria-label", "Code of this step");
  const listeners = new AbortController();
  const listen = (target, type, handler, capture = false) =>
    target.addEventListener(type, handler, { capture, signal: listeners.signal });

  let state = { html: "", asking: null, activity: "", footer: [], seconds: 0 };
  let mode = "busy";
  let receivedAt = performance.now();
  let unedited = "";
  let cell = null;

  const tooSoon = () => performance.now() - run.decidedAt < REPEAT_MS;
  const pending = () => (state.asking?.id === run.decidedId ? null : state.asking);
  const focus = () => root.focus({ preventScroll: true });

  function setMode(next) {
    // The control that has the focus is about to be hidden.
    if (next !== mode && root.contains(document.activeElement)) focus();
    mode = next;
    for (const part of root.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== mode;
    root.classList.toggle("cave-editing", mode === "edit");
    if (mode !== "edit") editor.remove();
    drawStatus();
  }

  function drawStatus() {
    const busy = mode === "busy";
    const activity = run.stopping ? "Stopping" : state.activity;
    const seconds = state.seconds + (performance.now() - receivedAt) / 1000;
    const facts = busy ? [activity, ...state.footer, duration(seconds)] : state.footer;
    const asked = [...root.querySelectorAll(".cave-head, .cave-detail, .cave-caution")];
    const question = state.asking?.text ?? asked.map((part) => part.textContent).join(". ");
    setText(".cave-facts", facts.join(" · "));
    setText(".cave-announcer", busy ? activity : `${question} Press ${FOCUS_KEY} to answer.`);
    find(".cave-spinner").hidden = !busy;
    for (const each of root.querySelectorAll(".cave-row button")) each.ariaDisabled = tooSoon();
  }

  function setText(selector, text) {
    if (find(selector).textContent !== text) find(selector).textContent = text;
  }

  function decide(message) {
    if (!pending()) return;
    Object.assign(run, { decidedId: state.asking.id, decidedAt: performance.now() });
    send({ ...message, id: run.decidedId });
    setMode("busy");
  }

  function fitEditor() {
    editor.style.height = "0";
    editor.style.height = `${editor.scrollHeight + 2}px`;
  }

  const actions = {
    approve: () => decide({ action: "approve" }),
    rest: () => decide({ action: "approve_rest" }),
    keep: () => state.asking.keep && decide({ action: "approve", keep: true }),
    refuse: () => decide({ action: "reject", reason: reason.value }),
    cancel: () => setMode("step"),
    run() {
      // A text area changes line endings, so code that was left alone is not sent back.
      if (editor.value === unedited) actions.approve();
      else if (editor.value.trim()) decide({ action: "approve", code: editor.value });
    },
    edit() {
      setMode("edit");
      editor.value = state.asking.code;
      unedited = editor.value;
      find(".cave-code").after(editor);
      fitEditor();
      editor.focus();
    },
    reject() {
      setMode("reject");
      reason.focus();
    },
    stop() {
      run.stopping = true;
      send({ action: "stop" });
      drawStatus();
    },
  };

  function act(name) {
    if (name === "stop" || !tooSoon()) actions[name]();
  }

  function typeInEditor(event) {
    const line = editor.value.slice(0, editor.selectionStart).split("\n").pop();
    const indent = line.match(/^\s*/)[0] + (line.trimEnd().endsWith(":") ? INDENT : "");
    const text = { tab: INDENT, enter: `\n${indent}` }[chord(event)];
    // Unlike setting the value, this can be undone.
    if (text && document.execCommand("insertText", false, text)) event.preventDefault();
  }

  listen(root, "click", (event) => {
    if (event.target.matches("summary")) event.target.parentElement.toggledByUser = true;
    const name = event.target.dataset.act;
    if (name && event.detail < 2) act(name);
  });
  listen(root, "keydown", (event) => {
    if (!isForHost(event)) event.stopPropagation();
    const pressesButton = chord(event) === "enter" && event.target.matches("button");
    if (event.isComposing || pressesButton) return;
    const name = KEYS[mode][chord(event)];
    if (name) {
      event.preventDefault();
      if (!event.repeat) act(name);
    } else if (event.target === editor) typeInEditor(event);
    else if (event.key === "Escape") leave();
  });
  listen(editor, "input", fitEditor);

  function leave() {
    run.hasKeys = false;
    cell?.focus({ preventScroll: true });
  }

  // The panel never takes the focus unasked: what is typed for a cell must not approve a step.
  listen(window, "keydown", (event) => {
    if (chord(event) !== FOCUS_KEY.toLowerCase() || !root.offsetParent) return;
    event.preventDefault();
    root.scrollIntoView({ block: "nearest" });
    ({ edit: editor, reject: reason }[mode] ?? root).focus();
    run.hasFocus = run.hasKeys = true;
  }, true);

  const ticker = setInterval(drawStatus, 250);
  const shown = new ResizeObserver(() => {
    if (!root.offsetParent) return;
    shown.disconnect();
    cell = root.closest(".jp-Cell, .cell");
    if (run.hasKeys) focus();
  });
  shown.observe(root);
  setMode("busy");
  send({ action: "hello" });

  return {
    update(next) {
      const isNew = next.asking?.id !== state.asking?.id;
      state = next;
      receivedAt = performance.now();
      const wanted = document.createElement("template");
      wanted.innerHTML = state.html ?? "";
      patch(find(".cave-body"), wanted.content);
      setText(".cave-question", state.asking?.text ?? "");
      find("[data-act=keep]").hidden = !state.asking?.keep;
      if (isNew) reason.value = "";
      setMode(isNew ? (pending()?.kind ?? "busy") : mode);
      if (isNew && pending() && run.hasKeys) root.scrollIntoView({ block: "nearest" });
    },
    dispose() {
      clearInterval(ticker);
      shown.disconnect();
      listeners.abort();
      // Focus that goes down with the panel would leave the notebook deaf to its shortcuts.
      if (run.hasFocus && (document.activeElement === document.body || root.contains(document.activeElement))) {
        cell?.focus({ preventScroll: true });
      }
    },
  };
}

export default () => {
  const ended = new AbortController();
  const run = createRun(ended.signal);
  let views = 0;
  let timer;

  // With its output cleared, its cell run again or its page closed, a question would wait for ever.
  function stopIfAsking(model) {
    const asking = model.get("state").asking;
    if (asking && asking.id !== run.decidedId && !ended.signal.aborted) model.send({ action: "stop" });
  }

  function watch(model) {
    clearTimeout(timer);
    if (run.root && !views) timer = setTimeout(() => stopIfAsking(model), ABANDONED_MS);
  }

  let recheck;
  return {
    initialize({ model }) {
      recheck = () => watch(model);
      model.on("change:state", recheck);
      // The JupyterLab extension finds the question again after a reload.
      const leaving = () => run.root && !("caveExtension" in document.body.dataset) && stopIfAsking(model);
      window.addEventListener("pagehide", leaving, { signal: ended.signal });
      return () => ended.abort();
    },
    render({ model, el }) {
      const root = el.appendChild(document.createElement("div"));
      const panel = createPanel(root, (message) => model.send(message), run);
      const update = () => panel.update(model.get("state"));
      model.on("change:state", update);
      update();
      views += 1;
      recheck();
      return () => {
        views -= 1;
        recheck();
        model.off("change:state", update);
        panel.dispose();
      };
    },
  };
};
