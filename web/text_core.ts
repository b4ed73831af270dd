// Hugging Face's libraries. `fourlane/text` imports this script on demand, and it imports no other.
export { Template } from "@huggingface/jinja";
export { Tokenizer } from "@huggingface/tokenizers";
