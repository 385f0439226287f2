import type { JupyterFrontEnd, JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ILayoutRestorer } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { INotebookTracker, type NotebookPanel } from "@jupyterlab/notebook";
import { IStatusBar } from "@jupyterlab/statusbar";
import { StatusItem } from "./approval";
import { addCommands } from "./commands";
import { questionEditor } from "./editor";
import { addFooters } from "./footers";
import type { Link } from "./link";
import { Notebooks } from "./notebooks";
import { recoverRuns } from "./recovery";
import { Sidebar } from "./sidebar";

function activate(
  app: JupyterFrontEnd,
  tracker: INotebookTracker,
  editors: IEditorExtensionRegistry,
  palette: ICommandPalette | null,
  statusBar: IStatusBar | null,
  restorer: ILayoutRestorer | null,
): void {
  const run = (name: string, value = "") => void app.commands.execute(`cave:${name}`, { value });
  const notebooks = new Notebooks(app.shell, tracker);
  const sidebar = new Sidebar(run);
  const status = new StatusItem(() => run("show"));
  // Tells the in-cell panel that a reload need not end a run.
  document.body.dataset.caveExtension = "";

  addCommands(app, notebooks, sidebar, palette);
  app.shell.add(sidebar, "right", { rank: 300 });
  restorer?.add(sidebar, sidebar.id);
  // Notebook 7 has no status bar.
  if (statusBar) statusBar.registerStatusItem("cave-magic:waiting", { item: status, rank: 10 });
  else app.shell.add(status, "menu", { rank: 10_000 });
  editors.addExtension({
    name: "cave-magic:question",
    factory: ({ inline, model }) =>
      inline
        ? EditorExtensionRegistry.createImmutableExtension(
            questionEditor(model.sharedModel.getSource()),
          )
        : null,
  });

  let seen = "";
  function update(): void {
    status.announce(notebooks.waiting);
    const now = `${notebooks.active?.link.status}`;
    if (now !== seen) app.commands.notifyCommandChanged("cave:insert");
    seen = now;
  }

  /** Its cell can show no buttons, so the side panel has to. */
  async function showRecovered(link: Link): Promise<void> {
    await app.restored;
    if (notebooks.active?.link === link && !sidebar.isVisible) app.shell.activateById(sidebar.id);
  }

  function attach(panel: NotebookPanel): void {
    const link = notebooks.linkOf(panel);
    addFooters(panel, link, run);
    link.changed.connect(() => {
      // This page can decide, even while the cell's own panel is not drawn.
      const ours = panel.content.widgets.some((cell) => cell.model.id === link.live?.cell);
      if (ours && link.live?.asking) link.send({ action: "hello" });
    }, panel);
  }

  notebooks.changed.connect(update);
  notebooks.linked.connect((_, link) => recoverRuns(link, () => void showRecovered(link)));
  tracker.widgetAdded.connect((_, panel) => attach(panel));
  tracker.forEach(attach);
  tracker.currentChanged.connect(() => {
    sidebar.follow(notebooks.active?.link ?? null);
    update();
  });
  sidebar.follow(notebooks.active?.link ?? null);
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: "cave-magic:plugin",
  description: "Cave's side panel, approval from anywhere, and buttons on cells.",
  autoStart: true,
  requires: [INotebookTracker, IEditorExtensionRegistry],
  optional: [ICommandPalette, IStatusBar, ILayoutRestorer],
  activate,
};

export default plugin;
