import { LabIcon } from "@jupyterlab/ui-components";

export const caveIcon = new LabIcon({
  name: "cave-magic:cave",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="jp-icon3" fill="#616161"
      d="M1 21 4.5 9 10 3l4 3.5L17 5l3.5 5L23 21h-6.5v-4.5a4.5 4.5 0 0 0-9 0V21z"/></svg>`,
});
