// What passes between the page and cave_magic/notebook/bridge.py.

import type { IOutput } from "@jupyterlab/nbformat";
import type { State } from "../../cave_magic/notebook/static/panel.js";

export const COMM_ID = "cave_magic";

/** A run in progress. `html` is filled only while it asks something. */
export interface Live extends State {
  request: string;
  page: string;
  cell: string | null;
}

export interface Run {
  id: string;
  cell: string | null;
  question: string;
  ending: string;
  facts: string[];
  asked: boolean;
}

export interface Variable {
  name: string;
  head: string;
  detail: string;
  mark: "" | "made" | "changed";
}

export interface Item {
  name: string;
  text: string;
  mark: "" | "pinned" | "active" | "untrusted";
}

/** The first rows of `total`, or why there are none. */
export interface Listing {
  rows: Item[];
  total: number;
  problem: string;
}

export interface Overview {
  model: string;
  destination: string;
  usage: string;
  context: { used: number; window: number | null } | null;
  runs: Run[];
  /** In each, the last is the one that would be taken next. */
  undoable: string[];
  redoable: string[];
  /** Null while a cell is running. */
  variables: Variable[] | null;
  /** Null until they are first read, which is never beside a cell. `afresh` has them read again. */
  known: { memories: Listing; skills: Listing } | null;
}

export interface Results {
  recall: { live: Live | null; outputs: IOutput[]; count: number | null } | null;
  look: Overview;
  sent: string;
  models: string[];
  model: null;
  undo: null;
  redo: null;
  keep: string[];
}

export type FromKernel =
  { live: Live | null } | { ticket: string; result?: unknown; error?: string };
