import { integerRows } from "./tensors.mjs";

/** BERT's inputs for these sentences, padded to the longest. */
export function paddedBatch(tokenizer, sentences) {
  const rows = sentences.map((sentence) => tokenizer.encode(sentence).ids);
  const width = Math.max(...rows.map((row) => row.length));
  const pad = (row) => [...row, ...Array(width - row.length).fill(0)];
  return {
    input_ids: integerRows(...rows.map(pad)),
    attention_mask: integerRows(...rows.map((row) => pad(row.map(() => 1)))),
    token_type_ids: integerRows(...rows.map(() => pad([]))),
  };
}
