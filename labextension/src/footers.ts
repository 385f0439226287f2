// The row of buttons under a finished question or a failed cell.

import { CodeCell } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";
import { type PanelLayout, Widget } from "@lumino/widgets";
import { isQuestion, type Offer, offers } from "./cells";
import { button, h, onButton } from "./dom";
import type { Link } from "./link";

export const LABELS: Record<Offer | "load", string> = {
  keep: "Keep as code",
  again: "Ask again",
  undo: "Undo",
  redo: "Redo",
  fix: "Fix with Cave",
  load: "Load Cave",
};

export function addFooters(
  panel: NotebookPanel,
  link: Link,
  act: (action: string, cell: string) => void,
): void {
  const notebook = panel.content;
  const footers = new WeakMap<CodeCell, () => void>();

  function watch(cell: CodeCell): () => void {
    let row: Widget | undefined;
    let shown = "";

    async function draw(): Promise<void> {
      // This also lets a burst of changes end first.
      await cell.ready;
      if (cell.isDisposed) return;
      const offered = link.status === "quiet" ? [] : offers(cell.model);
      const unloaded = offered.length && link.status === "unloaded" && isQuestion(cell.model);
      const actions = unloaded ? (["load"] as const) : offered;
      if (actions.join() === shown) return;
      shown = actions.join();
      row?.dispose();
      if (!shown) return;
      const buttons = actions.map((action) => button(action, LABELS[action]));
      const node = h(".cave-offers", { role: "group", "aria-label": "Cave" }, ...buttons);
      onButton(node, (action) => {
        notebook.activeCellIndex = notebook.widgets.indexOf(cell);
        act(action, cell.model.id);
      });
      // The notebook would take these keys for its own commands.
      node.addEventListener("keydown", (event) => {
        if (["Enter", " "].includes(event.key) && !event.shiftKey) event.stopPropagation();
      });
      row = new Widget({ node });
      (cell.layout as PanelLayout).addWidget(row);
    }

    cell.model.outputs.changed.connect(draw, cell);
    cell.model.stateChanged.connect(draw, cell);
    cell.model.contentChanged.connect(draw, cell);
    void draw();
    return draw;
  }

  function visit(redraw: boolean): void {
    for (const cell of notebook.widgets) {
      if (!(cell instanceof CodeCell)) continue;
      if (!footers.has(cell)) footers.set(cell, watch(cell));
      else if (redraw) footers.get(cell)?.();
    }
  }

  let status = link.status;
  link.changed.connect(() => {
    if (status !== link.status) visit(true);
    status = link.status;
  }, panel);
  // After the notebook has made the widgets for the change.
  panel.context.model.cells.changed.connect(() => queueMicrotask(() => visit(false)), panel);
  visit(false);
}
