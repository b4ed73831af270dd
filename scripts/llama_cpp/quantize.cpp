// quantize from.gguf to.gguf
#include <llama.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  llama_backend_init();
  llama_model_quantize_params settings = llama_model_quantize_default_params();
  settings.ftype = LLAMA_FTYPE_MOSTLY_Q4_0;
  // Otherwise the embeddings, which give the logits too, would keep 8 bits, where ours have 4.
  settings.pure = true;
  return static_cast<int>(llama_model_quantize(argv[1], argv[2], &settings));
}
