import { Dialog, showDialog } from "@jupyterlab/apputils";
import { Widget } from "@lumino/widgets";
import { h } from "./dom";
import type { Link } from "./link";

export async function showSent(link: Link, run?: string): Promise<void> {
  const text = await link.request("sent", { run });
  const request = h("pre", { tabindex: "0", "aria-label": "The request" }, text);
  await showDialog({
    title: run ? "What was sent: this run's last request" : "What was sent: the last request",
    body: new Widget({ node: h(".cave-sent", {}, request) }),
    buttons: [Dialog.okButton({ label: "Close" })],
  });
}

export async function pickModel(link: Link): Promise<void> {
  const names = await link.request("models");
  // Left empty, since a browser suggests only what matches the text.
  const attributes = { type: "text", list: "cave-models", placeholder: names[0] ?? "" };
  const input = h("input", attributes) as HTMLInputElement;
  const node = h(
    ".cave-models",
    {},
    h("label", {}, "Choose a model, or type its spec", input),
    h("datalist", { id: "cave-models" }, ...names.map((value) => h("option", { value }))),
    h("small", {}, "anthropic:ID, openai:ID, ollama:ID, compatible:ID or local"),
  );
  const { button } = await showDialog({
    title: "Cave's model in this kernel",
    body: new Widget({ node }),
    focusNodeSelector: "input",
  });
  const spec = input.value.trim();
  if (button.accept && spec) await link.request("model", { spec });
}

export async function offerToLoad(): Promise<boolean> {
  const { button } = await showDialog({
    title: "Load Cave?",
    body: "Cave is not loaded in this notebook's kernel. This runs %load_ext cave_magic.",
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: "Load Cave" })],
  });
  return button.accept;
}
