"use strict";(self.rspackChunkcave_magic=self.rspackChunkcave_magic||[]).push([[777],{433(e,a,o){var r=o(601),t=o.n(r),i=o(314),n=(o.n(i))()(t());n.push([e.id,`/* A card, live or saved. Every saved card carries a copy, so keep it short. */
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
`,""]),o.d(a,{},{A:n})},982(e,a,o){var r=o(601),t=o.n(r),i=o(314),n=(o.n(i))()(t());n.push([e.id,`/* What only the live panel has: controls, the editor and the status line. */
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
`,""]),o.d(a,{},{A:n})},33(e,a,o){var r=o(601),t=o.n(r),i=o(314),n=(o.n(i))()(t());n.push([e.id,`.cave-button {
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
`,""]),o.d(a,{},{A:n})},938(e,a,o){var r=o(601),t=o.n(r),i=o(314),n=(o.n(i))()(t());n.push([e.id,`/* Room for two columns. JupyterLab sizes the side area by its panel, Notebook 7 by itself. */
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
.cave-timeline li {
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

.cave-stream .cave-timeline {
  max-height: 7.5lh;
  font-size: 12px;
  line-height: 20px;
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
.cave-made {
  background: color-mix(in srgb, var(--jp-success-color1) 25%, transparent);
}
.cave-changed {
  background: color-mix(in srgb, var(--jp-warn-color1) 28%, transparent);
}
`,""]),o.d(a,{},{A:n})},314(e){e.exports=function(e){var a=[];return a.toString=function(){return this.map(function(a){var o="",r=void 0!==a[5];return a[4]&&(o+="@supports (".concat(a[4],") {")),a[2]&&(o+="@media ".concat(a[2]," {")),r&&(o+="@layer".concat(a[5].length>0?" ".concat(a[5]):""," {")),o+=e(a),r&&(o+="}"),a[2]&&(o+="}"),a[4]&&(o+="}"),o}).join("")},a.i=function(e,o,r,t,i){"string"==typeof e&&(e=[[null,e,void 0]]);var n={};if(r)for(var c=0;c<this.length;c++){var v=this[c][0];null!=v&&(n[v]=!0)}for(var l=0;l<e.length;l++){var d=[].concat(e[l]);r&&n[d[0]]||(void 0!==i&&(void 0===d[5]||(d[1]="@layer".concat(d[5].length>0?" ".concat(d[5]):""," {").concat(d[1],"}")),d[5]=i),o&&(d[2]&&(d[1]="@media ".concat(d[2]," {").concat(d[1],"}")),d[2]=o),t&&(d[4]?(d[1]="@supports (".concat(d[4],") {").concat(d[1],"}"),d[4]=t):d[4]="".concat(t)),a.push(d))}},a}},601(e){e.exports=function(e){return e[1]}},72(e){var a=[];function o(e){for(var o=-1,r=0;r<a.length;r++)if(a[r].identifier===e){o=r;break}return o}function r(e,r){for(var t={},i=[],n=0;n<e.length;n++){var c=e[n],v=r.base?c[0]+r.base:c[0],l=t[v]||0,d="".concat(v," ").concat(l);t[v]=l+1;var p=o(d),s={css:c[1],media:c[2],sourceMap:c[3],supports:c[4],layer:c[5]};if(-1!==p)a[p].references++,a[p].updater(s);else{var u=function(e,a){var o=a.domAPI(a);return o.update(e),function(a){a?(a.css!==e.css||a.media!==e.media||a.sourceMap!==e.sourceMap||a.supports!==e.supports||a.layer!==e.layer)&&o.update(e=a):o.remove()}}(s,r);r.byIndex=n,a.splice(n,0,{identifier:d,updater:u,references:1})}i.push(d)}return i}e.exports=function(e,t){var i=r(e=e||[],t=t||{});return function(e){e=e||[];for(var n=0;n<i.length;n++){var c=o(i[n]);a[c].references--}for(var v=r(e,t),l=0;l<i.length;l++){var d=o(i[l]);0===a[d].references&&(a[d].updater(),a.splice(d,1))}i=v}}},659(e){var a={};e.exports=function(e,o){var r=function(e){if(void 0===a[e]){var o=document.querySelector(e);if(window.HTMLIFrameElement&&o instanceof window.HTMLIFrameElement)try{o=o.contentDocument.head}catch(e){o=null}a[e]=o}return a[e]}(e);if(!r)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");r.appendChild(o)}},540(e){e.exports=function(e){var a=document.createElement("style");return e.setAttributes(a,e.attributes),e.insert(a,e.options),a}},56(e,a,o){e.exports=function(e){var a=o.nc;a&&e.setAttribute("nonce",a)}},206(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var a=e.insertStyleElement(e);return{update:function(o){var r,t,i;r="",o.supports&&(r+="@supports (".concat(o.supports,") {")),o.media&&(r+="@media ".concat(o.media," {")),(t=void 0!==o.layer)&&(r+="@layer".concat(o.layer.length>0?" ".concat(o.layer):""," {")),r+=o.css,t&&(r+="}"),o.media&&(r+="}"),o.supports&&(r+="}"),(i=o.sourceMap)&&"u">typeof btoa&&(r+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(i))))," */")),e.styleTagTransform(r,a,e.options)},remove:function(){var e;null===(e=a).parentNode||e.parentNode.removeChild(e)}}}},113(e){e.exports=function(e,a){if(a.styleSheet)a.styleSheet.cssText=e;else{for(;a.firstChild;)a.removeChild(a.firstChild);a.appendChild(document.createTextNode(e))}}},568(e,a,o){var r=o(72),t=o.n(r),i=o(206),n=o.n(i),c=o(659),v=o.n(c),l=o(56),d=o.n(l),p=o(540),s=o.n(p),u=o(113),f=o.n(u),m=o(433),g={};g.styleTagTransform=f(),g.setAttributes=d(),g.insert=v().bind(null,"head"),g.domAPI=n(),g.insertStyleElement=s(),t()(m.A,g),m.A&&m.A.locals&&m.A.locals;var b=o(982),x={};x.styleTagTransform=f(),x.setAttributes=d(),x.insert=v().bind(null,"head"),x.domAPI=n(),x.insertStyleElement=s(),t()(b.A,x),b.A&&b.A.locals&&b.A.locals;var h=o(33),y={};y.styleTagTransform=f(),y.setAttributes=d(),y.insert=v().bind(null,"head"),y.domAPI=n(),y.insertStyleElement=s(),t()(h.A,y),h.A&&h.A.locals&&h.A.locals;var j=o(938),w={};w.styleTagTransform=f(),w.setAttributes=d(),w.insert=v().bind(null,"head"),w.domAPI=n(),w.insertStyleElement=s(),t()(j.A,w),j.A&&j.A.locals&&j.A.locals}}]);