// Building elements. A string is always text, never markup.

export type Child = Node | string | false | null | undefined;

export function h(
  selector: string,
  attributes: Record<string, string | boolean> = {},
  ...children: Child[]
): HTMLElement {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

/** A button that says what it is for in `data-do`, for one listener further up. */
export function button(
  action: string,
  label: string,
  attributes: Record<string, string | boolean> = {},
): HTMLElement {
  return h("button.cave-button", { type: "button", "data-do": action, ...attributes }, label);
}

export function onButton(root: HTMLElement, act: (action: string, value: string) => void): void {
  root.addEventListener("click", (event) => {
    const pressed = (event.target as Element).closest<HTMLElement>("[data-do]");
    if (!pressed || pressed.ariaDisabled === "true" || event.detail > 1) return;
    act(pressed.dataset.do ?? "", pressed.dataset.value ?? "");
  });
}
