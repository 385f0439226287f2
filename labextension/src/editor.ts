// A `%%cave` cell's text as wrapped prose, with its `@names` marked.

import { StreamLanguage } from "@codemirror/language";
import { Compartment, EditorState, type Extension, Prec, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

export const MAGIC = /^\s*%%cave(?:\s|$)/;
const HEAD_LENGTH = 200;
// As the kernel reads them: not quoted as code, and not in an e-mail address.
const MARKED =
  /^\s*%%cave(?: +-[^\n]*)?|```.*?```|`[^`\n]*`|(?<![\p{L}\d_@'"/)\]])@[\p{L}_][\p{L}\d_]*/gsu;

const prose = StreamLanguage.define({
  name: "cave",
  token(stream) {
    stream.skipToEnd();
    return null;
  },
  languageData: { closeBrackets: { brackets: [] } },
});

function isQuestion(doc: Text): boolean {
  return MAGIC.test(doc.sliceString(0, HEAD_LENGTH));
}

function marks({ doc }: EditorState): DecorationSet {
  return Decoration.set(
    [...doc.toString().matchAll(MARKED)].map(({ 0: text, index }) => {
      const kind = { "@": "mention", "`": "quoted" }[text.charAt(0)] ?? "magic";
      return Decoration.mark({ class: `cave-${kind}` }).range(index, index + text.length);
    }),
  );
}

const AS_PROSE: Extension = [
  // An editor uses the first language that it is given, so this one displaces Python.
  Prec.highest(prose),
  EditorView.lineWrapping,
  EditorView.contentAttributes.of({ class: "cave-prompt" }),
  EditorView.decorations.compute(["doc"], marks),
];
const mode = new Compartment();

/** For a cell's editor. Any cell but a question is left exactly as it is. */
export function questionEditor(source: string): Extension {
  return [
    mode.of(MAGIC.test(source) ? AS_PROSE : []),
    EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
      if (!docChanged) return null;
      const wanted = isQuestion(newDoc);
      if (wanted === (mode.get(startState) === AS_PROSE)) return null;
      return { effects: mode.reconfigure(wanted ? AS_PROSE : []) };
    }),
  ];
}
