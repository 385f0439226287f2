// The side panel's content: the semantic stream beside the runtime stream.

import { button, type Child, h } from "./dom";
import type { Item, Listing, Overview, Run, Variable } from "./protocol";

const LATER = "They show when the running cell has ended.";

export function header(overview: Overview, notebook: string): HTMLElement {
  const model = overview.model || "Choose a model";
  return h(
    "header.cave-top",
    {},
    h("h2", { title: notebook }, notebook),
    button("model", model, {
      "aria-label": `Change the model: ${model}`,
      title: "Change the model",
    }),
    h("p.cave-dim", {}, overview.destination),
  );
}

export function streams(overview: Overview, busy: boolean): HTMLElement {
  return h(
    ".cave-streams",
    {},
    stream("Semantic", "what the model reads", ...conversation(overview)),
    stream("Runtime", "what the kernel holds", ...timeline(overview, busy), ...variables(overview)),
  );
}

function stream(name: string, meaning: string, ...content: Child[]): HTMLElement {
  const title = h("h3", {}, name, h("small", {}, meaning));
  return h("section.cave-stream", { "aria-label": `${name} stream` }, title, ...content);
}

function heading(title: string, ...controls: Child[]): HTMLElement {
  return h(".cave-heading", {}, h("h4", {}, title), ...controls);
}

function list(label: string, items: HTMLElement[], empty: string): HTMLElement {
  if (!items.length) return h("p.cave-dim", {}, empty);
  const element = h(`ol.cave-${label.toLowerCase()}`, { "aria-label": label, tabindex: "0" });
  element.append(...items);
  return element;
}

function conversation(overview: Overview): Child[] {
  const unsent = { "aria-disabled": String(!overview.context) };
  return [
    heading("Context", button("sent", "Last request", unsent)),
    context(overview),
    heading("Runs"),
    list("Runs", overview.runs.map(run).reverse(), "No run has finished yet."),
    ...known("Memories", overview.known?.memories, "None. %cave remember adds one.", "recall"),
    ...known("Skills", overview.known?.skills, "None were found.", "skills"),
  ];
}

function context({ context, usage }: Overview): HTMLElement {
  const total = h("p.cave-dim", {}, `In all: ${usage}`);
  if (!context) return h(".cave-context", {}, total);
  const used = context.used.toLocaleString("en");
  if (!context.window) {
    return h(".cave-context", {}, h("p", {}, `${used} tokens, of an unknown limit`), total);
  }
  const share = context.used / context.window;
  const words = `${Math.round(100 * share)}% full: ${used} of ${context.window.toLocaleString("en")}`;
  const meter = { "aria-label": "How full the context is", value: `${share}` };
  return h(".cave-context", {}, h("progress", meter), h("p", {}, words), total);
}

function run({ id, cell, question, ending, facts, asked }: Run): HTMLElement {
  const link = { type: "button", "data-do": "cell", "data-value": cell ?? "", title: question };
  const sent = { "data-value": id, "aria-label": `What was sent for: ${question}` };
  return h(
    "li",
    { "data-ending": ending },
    cell
      ? h("button.cave-asked", link, question)
      : h("p.cave-asked", { title: question }, question),
    h("p.cave-dim", {}, ending, ...facts.flatMap((fact) => [" · ", h("span", {}, fact)])),
    asked && button("sent", "Sent", sent),
  );
}

function known(title: string, found: Listing | undefined, none: string, command: string): Child[] {
  if (!found) return [heading(title), list(title, [], LATER)];
  const { rows, total, problem } = found;
  const items = rows.map(item);
  if (total > rows.length) {
    const more = (total - rows.length).toLocaleString("en");
    items.push(h("li.cave-dim", {}, `${more} more: see %cave ${command}`));
  }
  const count = total > 0 && h("span.cave-dim", {}, total.toLocaleString("en"));
  return [heading(title, count), list(title, items, problem || none)];
}

function item({ name, text, mark }: Item): HTMLElement {
  return h(
    "li",
    { title: name ? `${name}: ${text}` : text },
    mark && h(`span.cave-mark.cave-${mark}`, {}, mark),
    " ",
    name && h("b", {}, name),
    " ",
    h(name ? "span.cave-dim" : "span", {}, text),
  );
}

function timeline({ undoable, redoable }: Overview, busy: boolean): Child[] {
  const move = (action: string, label: string, next?: string) =>
    button(action, label, {
      "aria-disabled": String(busy || next === undefined),
      title: next === undefined ? false : `${label}: ${next}`,
    });
  const entry = (label: string, more: Record<string, string | boolean>) =>
    h("li", { title: label, ...more }, label);
  const entries = [
    ...redoable.map((label) =>
      entry(label, { class: "cave-undone", "aria-label": `Undone: ${label}` }),
    ),
    ...undoable.toReversed().map((label, age) => entry(label, { "aria-current": !age && "step" })),
  ];
  return [
    heading(
      "Timeline",
      move("undo", "Undo", undoable.at(-1)),
      move("redo", "Redo", redoable.at(-1)),
    ),
    list("Timeline", entries, "Cave has changed nothing."),
  ];
}

function variables({ variables }: Overview): Child[] {
  const ordered = variables?.toSorted((a, b) => Number(!a.mark) - Number(!b.mark)) ?? [];
  const empty = variables ? "There are none yet." : LATER;
  return [heading("Variables"), list("Variables", ordered.map(variable), empty)];
}

function variable({ name, head, detail, mark }: Variable): HTMLElement {
  const line = [
    h("b", {}, name),
    " ",
    mark && h(`span.cave-mark.cave-${mark}`, { title: `Cave ${mark} this` }, mark),
    " ",
    h("span.cave-dim", {}, head),
  ];
  if (!detail) return h("li", {}, h("p", {}, ...line));
  return h("li", {}, h("details", {}, h("summary", {}, ...line), h("pre", {}, detail)));
}
