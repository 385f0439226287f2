// Everything that the extension does is a command, for the palette, the keys and the buttons alike.

import type { JupyterFrontEnd } from "@jupyterlab/application";
import { type ICommandPalette, Notification } from "@jupyterlab/apputils";
import { CodeCell } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";
import { KeyGuard, showsQuestion } from "./approval";
import * as cells from "./cells";
import { offerToLoad, pickModel, showSent } from "./dialogs";
import { LABELS } from "./footers";
import { caveIcon } from "./icon";
import { Abandoned, type Link } from "./link";
import type { Notebooks } from "./notebooks";
import type { Sidebar } from "./sidebar";

const NOTICE_MS = 8000;

type Action = (panel: NotebookPanel, link: Link, value: string) => unknown;

export function addCommands(
  app: JupyterFrontEnd,
  notebooks: Notebooks,
  sidebar: Sidebar,
  palette: ICommandPalette | null,
): void {
  const guard = new KeyGuard();

  function add(
    name: string,
    label: string,
    action: Action,
    enabled: (link: Link) => boolean = (link) => link.status !== "quiet",
  ): void {
    app.commands.addCommand(`cave:${name}`, {
      label,
      caption: label,
      icon: (args) => (args.toolbar ? caveIcon : undefined),
      isEnabled: () => Boolean(notebooks.active && enabled(notebooks.active.link)),
      async execute(args) {
        const active = notebooks.active;
        try {
          if (active) await action(active.panel, active.link, String(args.value ?? ""));
        } catch (error) {
          if (!(error instanceof Abandoned)) report((error as Error).message);
        }
      },
    });
    if (name !== "cell") palette?.addItem({ command: `cave:${name}`, category: "Cave" });
  }

  /** For an action that needs cave_magic in the kernel, and may change what the side panel shows. */
  function loaded(action: Action): Action {
    return async (panel, link, value) => {
      if (!(await ensureLoaded(panel, link))) return;
      await action(panel, link, value);
      link.outdated.emit();
    };
  }

  function onCell(offer: cells.Offer, action: typeof cells.keep): void {
    const offering = () => {
      const cell = notebooks.active?.panel.content.activeCell;
      return cell instanceof CodeCell && cells.offers(cell.model).includes(offer) ? cell : null;
    };
    const run: Action = (panel, link) => {
      const cell = offering();
      return cell && loaded(() => action(panel, cell, link))(panel, link, "");
    };
    add(offer, LABELS[offer], run, (link) => link.status !== "quiet" && offering() !== null);
  }

  function show(): void {
    const waiting = notebooks.active?.link.live?.asking ? undefined : notebooks.waiting[0];
    if (waiting) notebooks.activate(waiting);
    if (!sidebar.isVisible) app.shell.activateById(sidebar.id);
    guard.shown();
    // After the activation of either widget, which moves the focus too.
    requestAnimationFrame(() => requestAnimationFrame(() => sidebar.takeFocus()));
  }

  /** A key never decides on code that is out of sight: it brings that code into view. */
  function decide(action: "approve" | "reject"): Action {
    return (panel, link) => {
      const asking = link.live?.asking;
      if (!asking || !(sidebar.isVisible || showsQuestion(panel))) show();
      else if (guard.allows(link)) link.send({ action, id: asking.id });
    };
  }

  const someoneWaits = () => notebooks.waiting.length > 0;
  app.commands.addCommand("cave:show", { label: "Show Cave's side panel", execute: show });
  palette?.addItem({ command: "cave:show", category: "Cave" });
  add("approve", "Approve Cave's step", decide("approve"), someoneWaits);
  add("reject", "Reject Cave's step", decide("reject"), someoneWaits);
  add(
    "stop",
    "Stop Cave",
    (_, link) => link.send({ action: "stop" }),
    (link) => link.live !== null,
  );
  add("insert", "Ask Cave in a new cell", async (panel, link) => {
    await ensureLoaded(panel, link);
    cells.insertQuestion(panel);
  });
  add("load", LABELS.load, cells.load, (link) => link.status === "unloaded");
  add(
    "model",
    "Choose Cave's model…",
    loaded((_, link) => pickModel(link)),
  );
  add(
    "sent",
    "Show what Cave sent",
    loaded((_, link, run) => showSent(link, run || undefined)),
  );
  add(
    "undo",
    "Undo Cave's last change",
    loaded((_, link, cell) => link.request("undo", { cell })),
  );
  add(
    "redo",
    "Redo Cave's last change",
    loaded((_, link, cell) => link.request("redo", { cell })),
  );
  add("cell", "Go to a run's cell", (panel, _, id) => goToCell(panel, id));
  onCell("keep", cells.keep);
  onCell("again", cells.askAgain);
  onCell("fix", cells.fix);
}

async function ensureLoaded(panel: NotebookPanel, link: Link): Promise<boolean> {
  const idle = link.kernel?.status === "idle";
  if (idle && link.status !== "loaded") await link.probe();
  if (link.status !== "unloaded") return true;
  if (!(await offerToLoad())) return false;
  await cells.load(panel, link);
  return true;
}

async function goToCell({ content: notebook }: NotebookPanel, id: string): Promise<void> {
  const index = notebook.widgets.findIndex((cell) => cell.model.id === id);
  if (index < 0) throw new Error("That run's cell is no longer in this notebook.");
  notebook.deselectAll();
  notebook.activeCellIndex = index;
  await notebook.scrollToItem(index, "start");
  notebook.activate();
}

function report(message: string): void {
  Notification.warning(message, { autoClose: NOTICE_MS });
}
