// After a reload, a running cell has lost its outputs and hears of no more. This gives it both.

import type { ICodeCellModel } from "@jupyterlab/cells";
import type { IOutput } from "@jupyterlab/nbformat";
import { KernelMessage } from "@jupyterlab/services";
import type { Link } from "./link";

const WIDGET = "application/vnd.jupyter.widget-view+json";
// This page never saw the widget open, and cannot ask for it while the cell blocks.
const ELSEWHERE = { "text/plain": "This run goes on in Cave's side panel." };
const OUTPUTS = ["display_data", "update_display_data", "execute_result", "stream", "error"];

/** Whether the live run was started by another page, such as this one before a reload. */
export function isOrphan(link: Link): boolean {
  return link.live !== null && link.live.page !== link.kernel?.clientId;
}

/** Adopt each orphan, and call `found` for it. */
export function recoverRuns(link: Link, found: () => void): void {
  let adopted = "";
  link.changed.connect(() => {
    const live = link.live;
    if (!live || !isOrphan(link) || live.request === adopted) return;
    adopted = live.request;
    found();
    adopt(link, live.request, live.cell).catch(() => undefined);
  });
}

async function adopt(link: Link, request: string, cellId: string | null): Promise<void> {
  await link.context.ready;
  const model = [...link.context.model.cells].find((cell) => cell.id === cellId);
  if (model?.type !== "code") return;
  const cell = model as ICodeCellModel;
  const places = new Map<string, number>();

  function put(output: IOutput): void {
    const { transient, ...shown } = output as IOutput & { transient?: { display_id?: string } };
    if (shown.data && WIDGET in (shown.data as object)) shown.data = ELSEWHERE;
    const id = transient?.display_id;
    const place = id ? places.get(id) : undefined;
    if (place !== undefined && place < cell.outputs.length) cell.outputs.set(place, shown);
    else if (id) places.set(id, cell.outputs.add(shown) - 1);
    else cell.outputs.add(shown);
  }

  const session = link.context.sessionContext;
  function hear(_: unknown, message: KernelMessage.IMessage): void {
    if ((message.parent_header as Partial<KernelMessage.IHeader>).msg_id !== request) return;
    const type = message.header.msg_type;
    if (OUTPUTS.includes(type)) {
      put({ ...message.content, output_type: type.replace("update_", "") } as IOutput);
    } else if (KernelMessage.isStatusMsg(message) && message.content.execution_state === "idle") {
      cell.executionCount = recalled?.count ?? null;
      cell.executionState = "idle";
      session.iopubMessage.disconnect(hear);
    }
  }

  const recalled = await link.request("recall");
  if (recalled?.live?.request !== request) return;
  cell.clearExecution();
  cell.trusted = true;
  cell.executionState = "running";
  recalled.outputs.forEach(put);
  session.iopubMessage.connect(hear);
}
