import { Dialog, InputDialog, showDialog } from "@jupyterlab/apputils";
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
  const items = await link.request("models");
  const { value } = await InputDialog.getItem({
    title: "Cave's model in this kernel",
    label: "Choose one, or type anthropic:ID, openai:ID, ollama:ID, compatible:ID or local",
    placeholder: items[0],
    items,
    editable: true,
  });
  if (value?.trim()) await link.request("model", { spec: value.trim() });
}

export async function offerToLoad(): Promise<boolean> {
  const { button } = await showDialog({
    title: "Load Cave?",
    body: "Cave is not loaded in this notebook's kernel. This runs %load_ext cave_magic.",
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: "Load Cave" })],
  });
  return button.accept;
}
