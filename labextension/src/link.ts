// One notebook's connection to cave_magic in its kernel. Nothing here executes code, but `load`.

import type { NotebookPanel } from "@jupyterlab/notebook";
import { type Kernel, KernelMessage } from "@jupyterlab/services";
import { Signal } from "@lumino/signaling";
import type { Message } from "../../cave_magic/notebook/static/panel.js";
import { COMM_ID, type FromKernel, type Live, type Results } from "./protocol";

export const LOAD = "%load_ext cave_magic";
// A kernel that is silent for this long is running a cell, which may be waiting for a decision.
const BLOCKED_MS = 1000;
const GONE = ["dead", "restarting", "autorestarting", "terminating"];

/** `quiet`: no kernel, a dead one, or another language. `unknown`: it has not answered yet. */
export type Status = "quiet" | "unknown" | "unloaded" | "loaded";

/** The kernel went away with a request unanswered, which needs no message of ours. */
export class Abandoned extends Error {}

interface Waiter {
  resolve(result: never): void;
  reject(error: Error): void;
}

export class Link {
  status: Status = "quiet";
  live: Live | null = null;
  /** The status or the live run has changed. */
  readonly changed = new Signal<this, void>(this);
  /** Something has happened in the kernel that may have changed its runs or variables. */
  readonly outdated = new Signal<this, void>(this);

  private waiters = new Map<string, Waiter>();
  private mayHaveLoaded = false;
  private tickets = 0;
  private heardAt = 0;

  constructor(readonly context: NotebookPanel["context"]) {
    const session = context.sessionContext;
    session.kernelChanged.connect(this.start, this);
    session.connectionStatusChanged.connect(this.start, this);
    session.statusChanged.connect((_, status) => {
      if (GONE.includes(status)) this.become("quiet");
      else if (status === "idle" && this.status === "quiet") void this.start();
    }, this);
    session.iopubMessage.connect((_, message) => this.hear(message), this);
    void this.start();
  }

  get kernel(): Kernel.IKernelConnection | null {
    return this.context.sessionContext.session?.kernel ?? null;
  }

  /** Seconds since `live` arrived. */
  get age(): number {
    return (performance.now() - this.heardAt) / 1000;
  }

  dispose(): void {
    this.become("quiet");
    Signal.clearData(this);
  }

  request<A extends keyof Results>(action: A, details: object = {}): Promise<Results[A]> {
    const ticket = `${this.kernel?.clientId}/${++this.tickets}`;
    return new Promise((resolve, reject) => {
      if (this.status === "quiet") return reject(new Abandoned());
      this.waiters.set(ticket, { resolve, reject });
      this.send({ ...details, action, ticket });
    });
  }

  /** On the main shell, never a subshell, so that it cannot be handled beside a running cell. */
  send(content: Message | { action: string; ticket: string }): void {
    const kernel = this.kernel;
    kernel?.sendShellMessage(
      KernelMessage.createMessage<KernelMessage.ICommMsgMsg<"shell">>({
        msgType: "comm_msg",
        channel: "shell",
        session: kernel.clientId,
        username: kernel.username,
        content: { comm_id: COMM_ID, data: { content: { ...content } } },
      }),
    );
  }

  async load(): Promise<void> {
    const reply = await this.kernel?.requestExecute({ code: LOAD, store_history: false }).done;
    if (reply?.content.status === "error") {
      const { ename, evalue } = reply.content;
      throw new Error(`Cave did not load. Is it installed in this kernel? ${ename}: ${evalue}`);
    }
    await this.probe();
  }

  /** Find out whether cave_magic is loaded. The answer waits for any cell that is running. */
  async probe(): Promise<void> {
    const kernel = this.kernel;
    const reply = await kernel?.requestCommInfo({ target_name: COMM_ID }).catch(() => null);
    if (reply?.content.status !== "ok" || kernel !== this.kernel) return;
    if (this.status !== "quiet")
      this.become(COMM_ID in reply.content.comms ? "loaded" : "unloaded");
  }

  private async start(): Promise<void> {
    const kernel = this.kernel;
    this.become("quiet");
    if (kernel?.connectionStatus !== "connected") return;
    // From the spec, since a blocked kernel does not say what it is.
    const spec = await kernel.spec.catch(() => undefined);
    const usable = kernel === this.kernel && !GONE.includes(kernel.status);
    if (!usable || spec?.language.toLowerCase() !== "python" || this.status !== "quiet") return;
    this.become("unknown");
    const timer = setTimeout(() => this.findRun(), BLOCKED_MS);
    await this.probe();
    clearTimeout(timer);
  }

  private findRun(): void {
    this.request("recall").then(
      (found) => this.show(found?.live ?? null),
      () => undefined,
    );
  }

  private become(status: Status): void {
    if (status === this.status) return;
    this.status = status;
    if (status === "quiet" || status === "unloaded") {
      this.live = null;
      for (const waiter of this.waiters.values()) waiter.reject(new Abandoned());
      this.waiters.clear();
    }
    this.changed.emit();
    this.outdated.emit();
  }

  private show(live: Live | null): void {
    const isNews = live?.request !== this.live?.request || live?.asking;
    this.live = live;
    this.heardAt = performance.now();
    this.changed.emit();
    if (isNews) this.outdated.emit();
  }

  private hear(message: KernelMessage.IMessage): void {
    if (KernelMessage.isCommMsgMsg(message) && message.content.comm_id === COMM_ID) {
      this.become("loaded");
      this.receive(message.content.data as unknown as FromKernel);
    } else if (KernelMessage.isCommCloseMsg(message) && message.content.comm_id === COMM_ID) {
      this.become("unloaded");
      this.mayHaveLoaded = true;
    } else if (KernelMessage.isExecuteInputMsg(message)) {
      this.mayHaveLoaded ||= /cave|%run\b/.test(message.content.code);
    } else if (KernelMessage.isStatusMsg(message) && message.content.execution_state === "idle") {
      const parent = message.parent_header as Partial<KernelMessage.IHeader>;
      if (parent.msg_type !== "execute_request") return;
      if (this.status === "loaded") this.outdated.emit();
      else if (this.status === "unloaded" && this.mayHaveLoaded) void this.probe();
      this.mayHaveLoaded &&= this.status === "unknown";
    }
  }

  private receive(data: FromKernel): void {
    if ("live" in data) {
      this.show(data.live);
      return;
    }
    const waiter = this.waiters.get(data.ticket);
    this.waiters.delete(data.ticket);
    if (data.error === undefined) waiter?.resolve(data.result as never);
    else waiter?.reject(new Error(data.error));
  }
}
