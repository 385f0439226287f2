// The side panel. It asks the kernel only while it is visible, and only after something happened.

import { Widget } from "@lumino/widgets";
import {
  createPanel,
  createRun,
  type Panel,
  patch,
} from "../../cave_magic/notebook/static/panel.js";
import { button, h, onButton } from "./dom";
import { caveIcon } from "./icon";
import { Abandoned, type Link } from "./link";
import type { Overview } from "./protocol";
import { isOrphan } from "./recovery";
import { header, streams } from "./streams";

// The cells of a Run All end in quick succession, and one look after the last is enough.
const SETTLE_MS = 150;

export class Sidebar extends Widget {
  private link: Link | null = null;
  private overviews = new WeakMap<Link, Overview>();
  private problem = "";
  private top = h("div");
  private asking = h(".cave-asking");
  private body = h(".cave-overview");
  private live: { request: string; panel: Panel; ended: AbortController } | null = null;
  private timer: number | undefined;
  private looks = 0;
  /** Another kernel or an editor may have changed memories or skills while it was away. */
  private afresh = false;

  constructor(act: (action: string, value: string) => void) {
    super();
    this.id = "cave-sidebar";
    this.title.icon = caveIcon;
    this.title.caption = "Cave";
    this.node.tabIndex = -1;
    this.node.setAttribute("role", "region");
    this.node.setAttribute("aria-label", "Cave side panel");
    this.node.append(this.top, this.asking, this.body);
    onButton(this.node, act);
    // `patch` leaves these as the user has set them.
    this.body.addEventListener("click", (event) => {
      const details = (event.target as Element).closest("details");
      if (details) Object.assign(details, { toggledByUser: true });
    });
  }

  follow(link: Link | null): void {
    this.link?.changed.disconnect(this.draw, this);
    this.link?.outdated.disconnect(this.lookSoon, this);
    this.link = link;
    this.problem = "";
    link?.changed.connect(this.draw, this);
    link?.outdated.connect(this.lookSoon, this);
    this.refresh();
  }

  /** Give the keyboard to the live run, or else to the panel. */
  takeFocus(): void {
    (this.asking.querySelector<HTMLElement>(".cave-live") ?? this.node).focus();
  }

  protected onAfterShow(): void {
    this.refresh();
  }

  protected onAfterAttach(): void {
    this.refresh();
  }

  protected onAfterHide(): void {
    this.drawLive();
  }

  private refresh(): void {
    this.afresh = true;
    this.draw();
    this.lookSoon();
    // Code that we did not see may have loaded it.
    if (this.isVisible && this.link?.status === "unloaded") void this.link.probe();
  }

  private lookSoon(): void {
    clearTimeout(this.timer);
    if (this.isVisible) this.timer = window.setTimeout(() => this.look(), SETTLE_MS);
  }

  private async look(): Promise<void> {
    const link = this.link;
    if (link?.status !== "loaded") return;
    const turn = ++this.looks;
    const afresh = this.afresh;
    this.afresh = false;
    try {
      const overview = await link.request("look", { afresh });
      overview.variables ??= this.overviews.get(link)?.variables ?? null;
      this.overviews.set(link, overview);
      this.problem = "";
    } catch (error) {
      if (turn === this.looks && !(error instanceof Abandoned))
        this.problem = (error as Error).message;
    }
    this.draw();
  }

  private draw(): void {
    const link = this.link;
    if (link && link.status !== "loaded") this.overviews.delete(link);
    this.drawLive();
    if (!this.isVisible) return;
    const overview = link && this.overviews.get(link);
    const notebook = link?.context.localPath.split("/").pop() ?? "";
    const shown = overview && !this.problem;
    patch(this.top, h("div", {}, shown && header(overview, notebook)));
    patch(this.body, h("div", {}, shown ? streams(overview, Boolean(link.live)) : this.notice()));
  }

  private notice(): HTMLElement {
    const status = this.link?.status ?? "quiet";
    const words = {
      quiet: "Cave works in a notebook with a running Python kernel.",
      unloaded: "Cave is not loaded in this notebook's kernel.",
      unknown: "Waiting for the kernel.",
      loaded: this.problem || "Waiting for the kernel.",
    };
    const offer = status === "unloaded" && button("load", "Load Cave");
    return h(".cave-notice", {}, h("p", {}, words[status]), offer);
  }

  private drawLive(): void {
    const link = this.link;
    const state = this.isVisible ? link?.live : null;
    if (this.live && this.live.request !== state?.request) {
      const hadFocus = this.asking.contains(document.activeElement);
      this.live.panel.dispose();
      this.live.ended.abort();
      this.asking.replaceChildren();
      this.live = null;
      if (hadFocus) this.node.focus();
    }
    if (!link || !state) return;
    if (!this.live) {
      const root = this.asking.appendChild(h("div"));
      const ended = new AbortController();
      const panel = createPanel(root, (message) => link.send(message), createRun(ended.signal));
      root.setAttribute("aria-label", "Run in progress");
      this.live = { request: state.request, panel, ended };
    }
    // The kept code would go to the page that started the run.
    const unkeepable = state.asking?.kind === "step" && isOrphan(link);
    const asking = unkeepable && state.asking ? { ...state.asking, keep: false } : state.asking;
    this.live.panel.update({ ...state, asking, seconds: state.seconds + link.age });
  }
}
