// The types of panel.js, for the JupyterLab extension.

export type Question =
  | { kind: "step"; id: string; code: string; keep: boolean }
  | { kind: "confirm"; id: string; text: string };

export interface State {
  html: string;
  asking: Question | null;
  activity: string;
  footer: string[];
  seconds: number;
}

export type Message =
  | { action: "hello" | "stop" }
  | { action: "approve" | "approve_rest" | "reject"; id: string; code?: string; keep?: boolean; reason?: string };

export interface Panel {
  update(state: State): void;
  dispose(): void;
}

export const REPEAT_MS: number;
export function patch(node: Node, wanted: Node): void;
export function createRun(signal: AbortSignal): object;
export function createPanel(root: HTMLElement, send: (message: Message) => void, run: object): Panel;
