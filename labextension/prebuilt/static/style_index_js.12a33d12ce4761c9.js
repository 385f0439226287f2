"use strict";(self.rspackChunkcave_magic=self.rspackChunkcave_magic||[]).push([["style_index_js"],{"./node_modules/css-loader/dist/cjs.js!../cave_magic/notebook/static/card.css"(e,o,a){var r=a("./node_modules/css-loader/dist/runtime/noSourceMaps.js"),t=a.n(r),i=a("./node_modules/css-loader/dist/runtime/api.js"),n=(a.n(i))()(t());n.push([e.id,`/* A card, live or saved. Every saved card carries a copy, so keep it short. */
div.cave {
  --line: var(--jp-border-color2, #8884);
  --dim: var(--jp-content-font-color2, #888);
  --tone: var(--jp-border-color1, #aaa);
  padding: 4px 0 0 1px;
  line-height: 1.5;
  overflow-wrap: anywhere;
}
div.cave p, div.cave .cave-prose > * { margin: 0 0 6px; }
div.cave .cave-note, div.cave .cave-footer, div.cave .cave-reasoning, div.cave .cave-progress {
  color: var(--dim);
  font-size: 12px;
}
div.cave .cave-prose, div.cave .cave-note, div.cave .cave-footer, div.cave .cave-reasoning { margin: 0 7px 4px; }
div.cave .cave-nested { margin-left: 8px; padding-left: 12px; border-left: 2px dotted var(--tone); }
div.cave summary { cursor: pointer; }
div.cave .cave-reasoning > div { margin: 4px; padding-left: 10px; border-left: 2px solid var(--line); }
div.cave .cave-step {
  margin: 0 0 6px;
  border: 1px solid var(--line);
  border-left: 3px solid var(--tone);
  border-radius: 2px;
}
div.cave .cave-good { --tone: var(--jp-success-color1, #388e3c); }
div.cave .cave-bad { --tone: var(--jp-error-color1, #d32f2f); }
div.cave .cave-waiting, div.cave .cave-busy { --tone: var(--jp-brand-color1, #1976d2); }
div.cave .cave-head, div.cave p.cave-detail, div.cave p.cave-caution {
  margin: 0;
  padding: 3px 8px;
  font-size: 12px;
}
div.cave .cave-detail + .cave-detail { padding-top: 0; }
div.cave .cave-state { margin-left: 6px; }
div.cave .cave-state, div.cave .cave-detail { color: var(--dim); }
div.cave p.cave-caution { background: #ff980024; }
div.cave pre.cave-code {
  margin: 0;
  padding: 6px 8px;
  background: var(--jp-cell-editor-background, #8881);
  line-height: var(--jp-code-line-height, 1.3);
  text-indent: 2em hanging each-line;
  tab-size: 8;
}
div.cave .cave-code code { padding: 0; background: none; font-size: var(--jp-code-font-size, 13px); white-space: pre-wrap; }
div.cave .cave-code span { unicode-bidi: isolate; }
div.cave .cave-keyword { color: var(--jp-mirror-editor-keyword-color, #080); font-weight: bold; }
div.cave .cave-operator { color: var(--jp-mirror-editor-operator-color, #a2f); }
div.cave .cave-builtin { color: var(--jp-mirror-editor-builtin-color, #080); }
div.cave .cave-def { color: var(--jp-mirror-editor-def-color, #37e); }
div.cave .cave-string { color: var(--jp-mirror-editor-string-color, #c44); }
div.cave .cave-number { color: var(--jp-mirror-editor-number-color, #080); }
div.cave .cave-comment { color: var(--jp-mirror-editor-comment-color, #488); font-style: italic; }
div.cave .cave-hidden { color: #fff; background: #d32f2f; }
div.cave .cave-line { display: block; padding-left: 4ch; text-indent: -4ch; text-decoration: none; }
div.cave .cave-line::before { content: ""; display: inline-block; width: 2ch; text-indent: 0; }
div.cave ins.cave-line { background: #4caf5030; }
div.cave ins.cave-line::before { content: "+"; }
div.cave del.cave-line { background: #f4433628; }
div.cave del.cave-line::before { content: "-"; }
`,""]),a.d(o,{},{A:n})},"./node_modules/css-loader/dist/cjs.js!../cave_magic/notebook/static/panel.css"(e,o,a){var r=a("./node_modules/css-loader/dist/runtime/noSourceMaps.js"),t=a.n(r),i=a("./node_modules/css-loader/dist/runtime/api.js"),n=(a.n(i))()(t());n.push([e.id,`/* What only the live panel has: controls, the editor and the status line. */
div.cave.cave-live {
  padding-right: 20px;
  color: var(--jp-content-font-color1, inherit);
  outline: none;
}
.cave-live [hidden] { display: none !important; }

/* Long reasoning scrolls, and stays at its end as it grows. */
.cave-live .cave-reasoning > div {
  display: flex;
  flex-direction: column-reverse;
  max-height: 12em;
  overflow-y: auto;
}
.cave-live .cave-progress { display: flex; flex-wrap: wrap; align-items: center; gap: 0 10px; margin: 0 7px; }
.cave-live progress { flex: 0 1 240px; accent-color: var(--jp-brand-color1, #1976d2); }
div.cave.cave-live:focus-within .cave-waiting { border-color: var(--tone); }
div.cave .cave-waiting .cave-detail { color: inherit; }
div.cave .cave-waiting .cave-state { color: var(--jp-content-link-color, #1976d2); }

.cave-live .cave-row { display: flex; flex-wrap: wrap; align-items: center; gap: 6px; margin-bottom: 6px; }
.cave-live button {
  height: 26px;
  padding: 0 10px;
  border: 1px solid var(--jp-border-color1, #8888);
  border-radius: var(--jp-border-radius, 2px);
  background: var(--jp-layout-color1, transparent);
  color: var(--jp-ui-font-color1, inherit);
  font: var(--jp-ui-font-size1, 13px) var(--jp-ui-font-family, sans-serif);
  white-space: nowrap;
  cursor: pointer;
}
.cave-live button:hover { background: var(--jp-layout-color2, #8882); }
.cave-live button.cave-primary {
  border-color: transparent;
  background: var(--jp-accept-color-normal, var(--jp-brand-color1, #1976d2));
  color: #fff;
}
.cave-live button.cave-primary:hover { background: var(--jp-accept-color-hover, #1565c0); }
.cave-live button[aria-disabled="true"] { opacity: 0.6; cursor: default; }
.cave-live :is(button, summary):focus-visible {
  outline: 2px solid var(--jp-brand-color1, #1976d2);
  outline-offset: 1px;
}

/* Keys are shown only while they work. They keep their room, so a button never moves under a click. */
.cave-live button[data-key]::after {
  content: attr(data-key) / "";
  margin-left: 8px;
  font-size: 11px;
  opacity: 0.3;
}
.cave-live:focus-within button[data-key]::after { opacity: 0.85; }
.cave-live:has(input:focus, textarea:focus) .cave-status button::after { opacity: 0.3; }
.cave-live .cave-hint { color: var(--dim); font-size: 12px; }
.cave-live:focus-within .cave-hint { visibility: hidden; }

.cave-live :is(textarea, input) {
  box-sizing: border-box;
  border: 1px solid var(--jp-cell-editor-active-border-color, #1976d2);
  border-radius: 0;
  outline: none;
  background: var(--jp-cell-editor-active-background, transparent);
  color: inherit;
}
.cave-live textarea {
  display: block;
  width: 100%;
  padding: 5px 7px;
  font: var(--jp-code-font-size, 13px) / var(--jp-code-line-height, 1.3) var(--jp-code-font-family, monospace);
  resize: none;
}
.cave-live input { flex: 1 1 220px; min-width: 0; height: 26px; padding: 0 8px; font: inherit; font-size: 13px; }
.cave-live.cave-editing :is(.cave-code, .cave-detail) { display: none; }

.cave-live .cave-status {
  display: flex;
  align-items: center;
  gap: 8px;
  margin: 0 0 4px 7px;
  color: var(--dim);
  font-size: 12px;
}
.cave-live .cave-facts { flex: 1; font-variant-numeric: tabular-nums; }
.cave-live .cave-spinner {
  flex: none;
  width: 9px;
  height: 9px;
  border: 2px solid var(--line);
  border-top-color: var(--jp-brand-color1, #1976d2);
  border-radius: 50%;
  animation: cave-spin 1s steps(12) infinite;
}
@keyframes cave-spin { to { transform: rotate(1turn); } }
@media (prefers-reduced-motion: reduce) { .cave-live .cave-spinner { animation: none; } }
.cave-live .cave-announcer { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
`,""]),a.d(o,{},{A:n})},"./node_modules/css-loader/dist/cjs.js!./style/cells.css"(e,o,a){var r=a("./node_modules/css-loader/dist/runtime/noSourceMaps.js"),t=a.n(r),i=a("./node_modules/css-loader/dist/runtime/api.js"),n=(a.n(i))()(t());n.push([e.id,`.cave-button {
  height: 22px;
  padding: 0 8px;
  border: 1px solid var(--jp-border-color2);
  border-radius: var(--jp-border-radius);
  background: none;
  color: var(--jp-ui-font-color1);
  font: 12px var(--jp-ui-font-family);
  white-space: nowrap;
  cursor: pointer;
}
.cave-button:hover {
  background: var(--jp-layout-color2);
}
.cave-button[aria-disabled="true"] {
  background: none;
  color: var(--jp-ui-font-color3);
  cursor: default;
}
.cave-button:focus-visible,
.cave-status-item button:focus-visible,
#cave-sidebar :is(.cave-asked, summary, ol):focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.cave-offers {
  display: flex;
  gap: 6px;
  margin: 4px 0 0 calc(var(--jp-cell-collapser-width) + var(--jp-cell-prompt-width) + 8px);
}
@media print {
  .cave-offers {
    display: none;
  }
}

.cm-editor .cm-content.cave-prompt {
  font-family: var(--jp-content-font-family);
  font-size: var(--jp-content-font-size1);
  line-height: 1.5;
}
.cave-prompt :is(.cave-magic, .cave-quoted) {
  font-family: var(--jp-code-font-family);
  font-size: var(--jp-code-font-size);
}
.cave-prompt .cave-magic {
  color: var(--jp-content-font-color2);
}
.cave-prompt .cave-mention {
  border-radius: 3px;
  background: color-mix(in srgb, var(--jp-brand-color1) 14%, transparent);
  color: var(--jp-content-link-color);
}

.cave-status-item {
  display: flex;
  flex: none;
  align-items: center;
}
.cave-status-item button:not([hidden]) {
  display: flex;
  align-items: center;
  gap: 6px;
  height: 20px;
  margin: 0 6px;
  padding: 0 8px;
  border: none;
  border-radius: var(--jp-border-radius);
  background: var(--jp-accept-color-normal, var(--jp-brand-color1));
  color: #fff;
  font: 12px var(--jp-ui-font-family);
  white-space: nowrap;
  cursor: pointer;
}
.cave-status-item svg {
  display: block;
  width: 14px;
}
.cave-status-item svg .jp-icon3[fill] {
  fill: currentColor;
}

.cave-sent pre {
  width: min(800px, 80vw);
  margin: 0;
  color: var(--jp-content-font-color1);
  font: var(--jp-code-font-size) / var(--jp-code-line-height) var(--jp-code-font-family);
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}

.cave-models input.jp-mod-styled {
  display: block;
  width: 100%;
  margin: 6px 0;
}
.cave-models small {
  color: var(--jp-ui-font-color2);
}
`,""]),a.d(o,{},{A:n})},"./node_modules/css-loader/dist/cjs.js!./style/sidebar.css"(e,o,a){var r=a("./node_modules/css-loader/dist/runtime/noSourceMaps.js"),t=a.n(r),i=a("./node_modules/css-loader/dist/runtime/api.js"),n=(a.n(i))()(t());n.push([e.id,`/* Room for two columns. JupyterLab sizes the side area by its panel, Notebook 7 by itself. */
body:not([data-notebook]) #cave-sidebar,
body[data-notebook] #jp-right-stack:has(#cave-sidebar:not(.lm-mod-hidden)) {
  min-width: min(460px, 40vw);
}
/* Below Notebook 7's close button. */
body[data-notebook] #cave-sidebar {
  height: calc(100% - 24px);
}
#cave-sidebar {
  display: flex;
  flex-direction: column;
  height: 100%;
  outline: none;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) / 1.4 var(--jp-ui-font-family);
}
#cave-sidebar :is(.cave-top, .cave-overview) :is(h2, h3, h4, p, ol, pre) {
  margin: 0;
}
#cave-sidebar .cave-dim {
  color: var(--jp-ui-font-color2);
  font-size: 12px;
}

.cave-top {
  display: grid;
  grid-template-columns: minmax(30%, 1fr) minmax(0, auto);
  align-items: center;
  gap: 0 10px;
  padding: 8px 10px;
  border-bottom: 1px solid var(--jp-border-color2);
}
.cave-top h2 {
  font-size: var(--jp-ui-font-size1);
  font-weight: 600;
}
.cave-top :is(h2, button),
:is(.cave-timeline, .cave-memories, .cave-skills) li {
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: nowrap;
}
.cave-top button {
  grid-area: 1 / 2 / 3;
}
.cave-top button::after {
  content: " ▾" / "";
}

.cave-asking:not(:empty) {
  flex: none;
  max-height: 60%;
  padding: 6px 10px 2px;
  border-bottom: 1px solid var(--jp-border-color2);
  overflow-y: auto;
}
.cave-asking div.cave.cave-live {
  padding-right: 0;
}

.cave-overview {
  flex: 1;
  min-height: 0;
  container-type: size;
}
.cave-notice {
  display: grid;
  justify-items: center;
  gap: 12px;
  padding: 32px 20px;
  color: var(--jp-ui-font-color2);
  text-align: center;
}
.cave-streams {
  display: grid;
  grid-template: minmax(0, 1fr) / repeat(2, minmax(0, 1fr));
  height: 100%;
}
.cave-stream {
  display: flex;
  flex-direction: column;
  padding-bottom: 8px;
  overflow-y: auto;
}
.cave-stream + .cave-stream {
  border-left: 1px solid var(--jp-border-color2);
}
@container (width < 380px) {
  .cave-streams {
    grid-template: repeat(2, minmax(0, 1fr)) / minmax(0, 1fr);
  }
  .cave-stream + .cave-stream {
    border-top: 1px solid var(--jp-border-color2);
    border-left: none;
  }
}
.cave-stream > * {
  flex: none;
  padding: 0 10px;
}
.cave-stream h3 {
  padding-top: 8px;
  font-size: var(--jp-ui-font-size1);
  font-weight: 600;
}
.cave-stream h3 small {
  margin-left: 6px;
  color: var(--jp-ui-font-color2);
  font-size: 11px;
  font-weight: normal;
}
.cave-heading {
  display: flex;
  align-items: center;
  gap: 4px;
  height: 22px;
  margin: 10px 0 4px;
}
.cave-heading h4 {
  flex: 1;
  color: var(--jp-ui-font-color2);
  font-size: 11px;
  font-weight: 600;
  letter-spacing: 0.06em;
  text-transform: uppercase;
}
.cave-stream ol {
  list-style: none;
  overflow-y: auto;
}
.cave-stream :is(.cave-runs, .cave-variables) {
  flex: 1 1 0;
  min-height: 5em;
}
/* Only the rows in view are laid out, however many there are. */
:is(.cave-runs, .cave-variables) li {
  padding: 5px 0;
  border-top: 1px solid var(--jp-border-color2);
  content-visibility: auto;
  contain-intrinsic-size: auto 30px;
  overflow-wrap: anywhere;
}

.cave-context {
  font-size: 12px;
}
.cave-context progress {
  display: block;
  width: 100%;
  height: 6px;
  margin: 2px 0 6px;
  border: none;
  appearance: none;
  background: var(--jp-layout-color2);
}
.cave-context progress::-webkit-progress-bar {
  background: none;
}
.cave-context progress::-webkit-progress-value {
  background: var(--jp-brand-color1);
}
.cave-context progress::-moz-progress-bar {
  background: var(--jp-brand-color1);
}

.cave-runs li {
  display: grid;
  grid-template-columns: minmax(0, 1fr) auto;
  align-items: end;
  gap: 2px 6px;
}
.cave-runs .cave-dim span {
  white-space: nowrap;
}
.cave-asked {
  grid-column: 1 / -1;
  max-height: 4.2em;
  padding: 0;
  border: none;
  overflow: hidden;
  background: none;
  color: inherit;
  font: inherit;
  text-align: left;
}
button.cave-asked {
  cursor: pointer;
}
button.cave-asked:hover {
  color: var(--jp-content-link-color);
  text-decoration: underline;
}
.cave-runs [data-ending="undone"] .cave-asked,
.cave-timeline .cave-undone {
  color: var(--jp-ui-font-color2);
  text-decoration: line-through;
}

.cave-stream :is(.cave-timeline, .cave-memories, .cave-skills) {
  max-height: 5.5lh;
  font-size: 12px;
  line-height: 20px;
}
.cave-stream ol.cave-timeline {
  max-height: 7.5lh;
}
:is(.cave-memories, .cave-skills) b {
  font-weight: 600;
}
.cave-timeline li::before {
  content: "";
  display: inline-block;
  width: 6px;
  height: 6px;
  margin-right: 7px;
  border: 1px solid var(--jp-ui-font-color2);
  border-radius: 50%;
}
.cave-timeline li:not(.cave-undone)::before {
  background: var(--jp-ui-font-color2);
}
.cave-timeline li[aria-current]::before {
  border-color: var(--jp-brand-color1);
  background: var(--jp-brand-color1);
}

.cave-variables .cave-dim {
  display: block;
}
#cave-sidebar .cave-variables :is(b, pre) {
  font: 12px / 1.4 var(--jp-code-font-family);
}
.cave-variables summary {
  cursor: pointer;
}
.cave-variables summary::marker {
  color: var(--jp-ui-font-color2);
  font-size: 10px;
}
#cave-sidebar .cave-variables pre {
  padding-top: 4px;
  font-size: 11px;
  text-indent: 1em hanging each-line;
  white-space: pre-wrap;
}
.cave-mark {
  padding: 0 5px 1px;
  border-radius: 3px;
  font-size: 11px;
  white-space: nowrap;
}
.cave-pinned {
  background: color-mix(in srgb, var(--jp-brand-color1) 22%, transparent);
}
.cave-made,
.cave-active {
  background: color-mix(in srgb, var(--jp-success-color1) 25%, transparent);
}
.cave-changed,
.cave-untrusted {
  background: color-mix(in srgb, var(--jp-warn-color1) 28%, transparent);
}
`,""]),a.d(o,{},{A:n})},"./node_modules/css-loader/dist/runtime/api.js"(e){e.exports=function(e){var o=[];return o.toString=function(){return this.map(function(o){var a="",r=void 0!==o[5];return o[4]&&(a+="@supports (".concat(o[4],") {")),o[2]&&(a+="@media ".concat(o[2]," {")),r&&(a+="@layer".concat(o[5].length>0?" ".concat(o[5]):""," {")),a+=e(o),r&&(a+="}"),o[2]&&(a+="}"),o[4]&&(a+="}"),a}).join("")},o.i=function(e,a,r,t,i){"string"==typeof e&&(e=[[null,e,void 0]]);var n={};if(r)for(var c=0;c<this.length;c++){var s=this[c][0];null!=s&&(n[s]=!0)}for(var d=0;d<e.length;d++){var l=[].concat(e[d]);r&&n[l[0]]||(void 0!==i&&(void 0===l[5]||(l[1]="@layer".concat(l[5].length>0?" ".concat(l[5]):""," {").concat(l[1],"}")),l[5]=i),a&&(l[2]&&(l[1]="@media ".concat(l[2]," {").concat(l[1],"}")),l[2]=a),t&&(l[4]?(l[1]="@supports (".concat(l[4],") {").concat(l[1],"}"),l[4]=t):l[4]="".concat(t)),o.push(l))}},o}},"./node_modules/css-loader/dist/runtime/noSourceMaps.js"(e){e.exports=function(e){return e[1]}},"./node_modules/style-loader/dist/runtime/injectStylesIntoStyleTag.js"(e){var o=[];function a(e){for(var a=-1,r=0;r<o.length;r++)if(o[r].identifier===e){a=r;break}return a}function r(e,r){for(var t={},i=[],n=0;n<e.length;n++){var c=e[n],s=r.base?c[0]+r.base:c[0],d=t[s]||0,l="".concat(s," ").concat(d);t[s]=d+1;var v=a(l),p={css:c[1],media:c[2],sourceMap:c[3],supports:c[4],layer:c[5]};if(-1!==v)o[v].references++,o[v].updater(p);else{var u=function(e,o){var a=o.domAPI(o);return a.update(e),function(o){o?(o.css!==e.css||o.media!==e.media||o.sourceMap!==e.sourceMap||o.supports!==e.supports||o.layer!==e.layer)&&a.update(e=o):a.remove()}}(p,r);r.byIndex=n,o.splice(n,0,{identifier:l,updater:u,references:1})}i.push(l)}return i}e.exports=function(e,t){var i=r(e=e||[],t=t||{});return function(e){e=e||[];for(var n=0;n<i.length;n++){var c=a(i[n]);o[c].references--}for(var s=r(e,t),d=0;d<i.length;d++){var l=a(i[d]);0===o[l].references&&(o[l].updater(),o.splice(l,1))}i=s}}},"./node_modules/style-loader/dist/runtime/insertBySelector.js"(e){var o={};e.exports=function(e,a){var r=function(e){if(void 0===o[e]){var a=document.querySelector(e);if(window.HTMLIFrameElement&&a instanceof window.HTMLIFrameElement)try{a=a.contentDocument.head}catch(e){a=null}o[e]=a}return o[e]}(e);if(!r)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");r.appendChild(a)}},"./node_modules/style-loader/dist/runtime/insertStyleElement.js"(e){e.exports=function(e){var o=document.createElement("style");return e.setAttributes(o,e.attributes),e.insert(o,e.options),o}},"./node_modules/style-loader/dist/runtime/setAttributesWithoutAttributes.js"(e,o,a){e.exports=function(e){var o=a.nc;o&&e.setAttribute("nonce",o)}},"./node_modules/style-loader/dist/runtime/styleDomAPI.js"(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var o=e.insertStyleElement(e);return{update:function(a){var r,t,i;r="",a.supports&&(r+="@supports (".concat(a.supports,") {")),a.media&&(r+="@media ".concat(a.media," {")),(t=void 0!==a.layer)&&(r+="@layer".concat(a.layer.length>0?" ".concat(a.layer):""," {")),r+=a.css,t&&(r+="}"),a.media&&(r+="}"),a.supports&&(r+="}"),(i=a.sourceMap)&&"u">typeof btoa&&(r+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(i))))," */")),e.styleTagTransform(r,o,e.options)},remove:function(){var e;null===(e=o).parentNode||e.parentNode.removeChild(e)}}}},"./node_modules/style-loader/dist/runtime/styleTagTransform.js"(e){e.exports=function(e,o){if(o.styleSheet)o.styleSheet.cssText=e;else{for(;o.firstChild;)o.removeChild(o.firstChild);o.appendChild(document.createTextNode(e))}}},"./style/index.js"(e,o,a){var r=a("./node_modules/style-loader/dist/runtime/injectStylesIntoStyleTag.js"),t=a.n(r),i=a("./node_modules/style-loader/dist/runtime/styleDomAPI.js"),n=a.n(i),c=a("./node_modules/style-loader/dist/runtime/insertBySelector.js"),s=a.n(c),d=a("./node_modules/style-loader/dist/runtime/setAttributesWithoutAttributes.js"),l=a.n(d),v=a("./node_modules/style-loader/dist/runtime/insertStyleElement.js"),p=a.n(v),u=a("./node_modules/style-loader/dist/runtime/styleTagTransform.js"),m=a.n(u),f=a("./node_modules/css-loader/dist/cjs.js!../cave_magic/notebook/static/card.css"),b={};b.styleTagTransform=m(),b.setAttributes=l(),b.insert=s().bind(null,"head"),b.domAPI=n(),b.insertStyleElement=p(),t()(f.A,b),f.A&&f.A.locals&&f.A.locals;var g=a("./node_modules/css-loader/dist/cjs.js!../cave_magic/notebook/static/panel.css"),x={};x.styleTagTransform=m(),x.setAttributes=l(),x.insert=s().bind(null,"head"),x.domAPI=n(),x.insertStyleElement=p(),t()(g.A,x),g.A&&g.A.locals&&g.A.locals;var h=a("./node_modules/css-loader/dist/cjs.js!./style/cells.css"),y={};y.styleTagTransform=m(),y.setAttributes=l(),y.insert=s().bind(null,"head"),y.domAPI=n(),y.insertStyleElement=p(),t()(h.A,y),h.A&&h.A.locals&&h.A.locals;var j=a("./node_modules/css-loader/dist/cjs.js!./style/sidebar.css"),w={};w.styleTagTransform=m(),w.setAttributes=l(),w.insert=s().bind(null,"head"),w.domAPI=n(),w.insertStyleElement=p(),t()(j.A,w),j.A&&j.A.locals&&j.A.locals}}]);