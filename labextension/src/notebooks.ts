// The open notebooks, each with its link. Two views of one file share theirs.

import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import { Signal } from "@lumino/signaling";
import { Link } from "./link";

export class Notebooks {
  readonly linked = new Signal<this, Link>(this);
  readonly changed = new Signal<this, void>(this);
  private links = new Map<NotebookPanel["context"], Link>();

  constructor(
    private shell: JupyterFrontEnd.IShell,
    private tracker: INotebookTracker,
  ) {}

  get active(): { panel: NotebookPanel; link: Link } | null {
    const panel = this.tracker.currentWidget;
    return panel && !panel.isDisposed ? { panel, link: this.linkOf(panel) } : null;
  }

  get waiting(): Link[] {
    return [...this.links.values()].filter((link) => link.live?.asking);
  }

  activate(link: Link): void {
    const panel = this.tracker.find(({ context }) => context === link.context);
    if (panel) this.shell.activateById(panel.id);
  }

  linkOf({ context }: NotebookPanel): Link {
    const known = this.links.get(context);
    if (known) return known;
    const link = new Link(context);
    this.links.set(context, link);
    link.changed.connect(() => this.changed.emit());
    context.disposed.connect(() => {
      this.links.delete(context);
      link.dispose();
    });
    this.linked.emit(link);
    return link;
  }
}
