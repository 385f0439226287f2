// What can be done with a cell: insert a question, keep it, ask again, or repair it.

import { CodeCell, type ICodeCellModel } from "@jupyterlab/cells";
import type { IError, IOutput } from "@jupyterlab/nbformat";
import { NotebookActions, type NotebookPanel } from "@jupyterlab/notebook";
import { OutputArea } from "@jupyterlab/outputarea";
import type { KernelMessage } from "@jupyterlab/services";
import { MAGIC } from "./editor";
import { type Link, LOAD } from "./link";

export type Offer = "keep" | "undo" | "redo" | "again" | "fix";

export function isQuestion(cell: ICodeCellModel): boolean {
  return MAGIC.test(cell.sharedModel.getSource());
}

export function offers(cell: ICodeCellModel): Offer[] {
  const outputs = Array.from({ length: cell.outputs.length }, (_, at) => cell.outputs.get(at));
  if (cell.executionState === "running" || !outputs.length) return [];
  if (isQuestion(cell)) {
    const keepable = outputs.some((output) => output.metadata.cave === "keepable");
    const moves = (["undo", "redo"] as const).filter((move) =>
      outputs.some((output) => output.metadata.cave_move === move),
    );
    return [...(keepable ? (["keep"] as const) : []), "again", ...moves];
  }
  const error = outputs.find((output) => output.type === "error")?.toJSON();
  const repairable = error && error.ename !== "KeyboardInterrupt";
  return repairable && !/^\s*%cave\b/.test(cell.sharedModel.getSource()) ? ["fix"] : [];
}

export function insertQuestion({ content: notebook }: NotebookPanel): void {
  const active = notebook.activeCell?.model;
  if (active?.type !== "code" || active.sharedModel.getSource().trim()) {
    NotebookActions.insertBelow(notebook);
  }
  NotebookActions.changeCellType(notebook, "code");
  const cell = notebook.activeCell;
  cell?.model.sharedModel.setSource("%%cave\n");
  void cell?.ready.then(() => {
    notebook.mode = "edit";
    cell.editor?.setCursorPosition({ line: 1, column: 0 });
  });
}

/** Load it now, and leave a cell that loads it the next time. */
export async function load({ content: notebook }: NotebookPanel, link: Link): Promise<void> {
  await link.load();
  const model = notebook.model?.sharedModel;
  if (model?.cells.some((cell) => /^%(re)?load_ext +cave_magic/m.test(cell.source))) return;
  const active = notebook.activeCell;
  model?.insertCell(0, { cell_type: "code", source: LOAD, metadata: { trusted: true } });
  if (active) notebook.activeCellIndex = notebook.widgets.indexOf(active);
}

export async function keep(panel: NotebookPanel, cell: CodeCell, link: Link): Promise<void> {
  const source = cell.model.sharedModel.getSource();
  const steps = await link.request("keep", { cell: cell.model.id, source });
  replace(panel, cell, source, steps, answer(cell));
}

export async function askAgain(panel: NotebookPanel, cell: CodeCell): Promise<void> {
  const source = cell.model.sharedModel.getSource();
  const reply = await CodeCell.execute(cell, panel.sessionContext, { cave: { fresh: true } });
  const code = reply && nextInput(reply);
  if (code) replace(panel, cell, source, [code], cell.model.outputs.toJSON());
}

/** The repair runs in the failed cell's own output area. Unless it is accepted, the cell stays. */
export async function fix(panel: NotebookPanel, cell: CodeCell): Promise<void> {
  const model = cell.model;
  const source = model.sharedModel.getSource();
  const before = model.outputs.toJSON();
  const { ename, evalue } = before.find((output) => output.output_type === "error") as IError;
  const metadata = { cellId: model.id, cave: { fix: { source, error: `${ename}: ${evalue}` } } };
  const trusted = model.trusted;
  model.outputs.clear();
  model.trusted = true;
  model.executionState = "running";
  const running = OutputArea.execute("%cave fix", cell.outputArea, panel.sessionContext, metadata);
  const future = cell.outputArea.future;
  // A long traceback has just gone from below it.
  void panel.content.scrollToItem(panel.content.widgets.indexOf(cell));
  const reply = await running.catch(() => undefined);
  if (cell.isDisposed || cell.outputArea.future !== future) return; // It has been run again.
  model.executionState = "idle";
  const code = reply && nextInput(reply);
  if (code) {
    model.executionCount = reply.content.execution_count;
    replace(panel, cell, source, [code], answer(cell));
    return;
  }
  const attempt = model.outputs.toJSON().filter((output) => output.output_type !== "error");
  model.outputs.clear();
  model.trusted = trusted; // Or outputs from someone else's file would come back as trusted.
  model.outputs.fromJSON([...before, ...attempt]);
  if (reply?.content.status === "error") throw new Error(reply.content.evalue);
}

function nextInput({ content }: KernelMessage.IExecuteReplyMsg): string | undefined {
  const payloads = content.status === "ok" ? content.payload : [];
  return payloads?.find((each) => each.source === "set_next_input")?.text as string | undefined;
}

/** What follows the last step: its output, and the closing words. */
function answer(cell: CodeCell): IOutput[] {
  const role = (output: IOutput) => (output.metadata as { cave?: string } | undefined)?.cave;
  const outputs = cell.model.outputs.toJSON();
  const last = outputs.findLastIndex((output) => role(output) === "step");
  const isOfAnswer = (output: IOutput) => !["proposal", "aside"].includes(role(output) ?? "");
  return outputs.slice(last + 1).filter(isOfAnswer);
}

/** Put cells in this one's place. If it was edited meanwhile it stays, and they go below it. */
function replace(
  { content: notebook }: NotebookPanel,
  cell: CodeCell,
  source: string,
  codes: string[],
  outputs: IOutput[],
): void {
  const model = notebook.model?.sharedModel;
  const index = notebook.widgets.indexOf(cell);
  if (!model || index < 0) return;
  const { sharedModel, executionCount, trusted } = cell.model;
  const unedited = sharedModel.getSource() === source;
  const cells = codes.map((code, at) => ({
    cell_type: "code",
    source: code,
    metadata: { ...sharedModel.getMetadata(), trusted },
    ...(at === codes.length - 1 && { outputs, execution_count: executionCount }),
  }));
  // One transaction, which "Undo Cell Operation" takes back whole.
  model.transact(() => {
    model.insertCells(index + 1, cells);
    if (unedited) model.deleteCell(index);
  });
  notebook.activeCellIndex = index + codes.length - Number(unedited);
  void NotebookActions.focusActiveCell(notebook);
}
