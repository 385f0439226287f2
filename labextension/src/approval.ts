// A waiting step, seen and decided from anywhere: the status bar and the shortcuts.

import type { NotebookPanel } from "@jupyterlab/notebook";
import { Widget } from "@lumino/widgets";
import { REPEAT_MS } from "../../cave_magic/notebook/static/panel.js";
import { h } from "./dom";
import { caveIcon } from "./icon";
import type { Link } from "./link";

export class StatusItem extends Widget {
  private words = h("span");
  private button = h("button", { type: "button", hidden: true });

  constructor(show: () => void) {
    super({ node: h(".cave-status-item", { role: "status" }) });
    this.button.append(caveIcon.element({ tag: "span" }), this.words);
    this.button.addEventListener("click", show);
    this.node.append(this.button);
  }

  announce(waiting: Link[]): void {
    const names = waiting.map((link) => link.context.localPath.split("/").pop());
    const words = names.length ? `Cave is waiting for you in ${names.join(", ")}` : "";
    if (this.words.textContent !== words) this.words.textContent = words;
    this.button.hidden = !words;
    document.body.toggleAttribute("data-cave-waiting", Boolean(words));
  }
}

/** Whether the question is on the screen in its cell. */
export function showsQuestion({ content: notebook }: NotebookPanel): boolean {
  const view = notebook.node.getBoundingClientRect();
  const card = notebook.node.querySelector(".cave-live")?.getBoundingClientRect();
  return Boolean(card?.height && card.top >= view.top && card.bottom <= view.bottom);
}

/** Turns down a held key, and a press that comes too soon to be meant for what is now shown. */
export class KeyGuard {
  private repeating = false;
  private shownAt = Number.NEGATIVE_INFINITY;

  constructor() {
    // Not `keyup`, which can come before Jupyter has acted on the key.
    for (const type of ["keydown", "pointerdown"]) {
      window.addEventListener(type, (event) => this.note(event), true);
    }
  }

  shown(): void {
    this.shownAt = performance.now();
  }

  allows(link: Link): boolean {
    const since = Math.min(performance.now() - this.shownAt, link.age * 1000);
    return !this.repeating && since >= REPEAT_MS;
  }

  private note(event: Event): void {
    this.repeating = event instanceof KeyboardEvent && event.repeat;
  }
}
