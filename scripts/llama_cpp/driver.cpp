// Times llama.cpp on a prompt and on greedy decoding, for the benchmark. JavaScript calls the wasm
// build's two exports. The native build answers each line of its input with a line.
#include <ggml-cpu.h>
#include <llama.h>

#include <cstdlib>
#include <iostream>
#include <iterator>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace {

llama_context* context = nullptr;

void require(bool holds, const char* problem) {
  if (holds) return;
  std::cerr << problem << '\n';
  std::abort();
}

void print_errors(ggml_log_level level, const char* text, void* /*user_data*/) {
  if (level == GGML_LOG_LEVEL_ERROR) std::cerr << text;
}

// Appends the tokens, and returns the likeliest next one. Only the last position gets logits.
llama_token next_after(std::span<llama_token> tokens) {
  const llama_batch batch = llama_batch_get_one(tokens.data(), static_cast<int>(tokens.size()));
  require(llama_decode(context, batch) == 0, "llama.cpp could not decode");
  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
  const float* logits = llama_get_logits_ith(context, -1);
  llama_token best = 0;
  float highest = logits[0];
  for (llama_token token = 1; token < vocabulary; ++token) {
    if (logits[token] <= highest) continue;
    highest = logits[token];
    best = token;
  }
  return best;
}

double milliseconds() { return static_cast<double>(llama_time_us()) / 1000; }

}  // namespace

extern "C" void load(const char* path, int threads, bool flash_attention, bool float32_cache) {
  llama_log_set(print_errors, nullptr);
  llama_backend_init();
  llama_model* model = llama_model_load_from_file(path, llama_model_default_params());
  require(model != nullptr, "llama.cpp could not load the model");

  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = 2048;
  settings.n_threads = settings.n_threads_batch = threads;
  settings.flash_attn_type =
      flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  settings.type_k = settings.type_v = float32_cache ? GGML_TYPE_F32 : GGML_TYPE_F16;
  context = llama_init_from_model(model, settings);
  require(context != nullptr, "llama.cpp could not make a context");

  // Without a pool, it would start its threads again for each token.
  ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
  llama_attach_threadpool(context, ggml_threadpool_new(&pool), nullptr);
}

// `request` holds numbers: how many tokens to generate, how many of the cache's to keep, and the
// rest of the prompt. The answer holds the milliseconds until the first token, those for all the
// others, and the tokens. It lasts until the next call.
extern "C" const char* generate(const char* request) {
  std::istringstream numbers(request);
  size_t count = 0;
  llama_pos kept = 0;
  numbers >> count >> kept;
  std::vector<llama_token> prompt(std::istream_iterator<llama_token>(numbers), {});
  llama_memory_t cache = llama_get_memory(context);
  llama_memory_seq_rm(cache, 0, kept, -1);
  require(llama_memory_seq_pos_max(cache, 0) + 1 == kept, "the cache has too few tokens to keep");

  const double start = milliseconds();
  std::vector<llama_token> tokens{next_after(prompt)};
  const double first = milliseconds();
  while (tokens.size() < count) tokens.push_back(next_after({&tokens.back(), 1}));
  const double end = milliseconds();

  static std::string answer;
  answer = std::to_string(first - start) + ' ' + std::to_string(end - first);
  for (const llama_token token : tokens) answer += ' ' + std::to_string(token);
  return answer.c_str();
}

#ifndef __EMSCRIPTEN__
int main(int argc, char** argv) {
  require(argc == 5, "usage: driver model.gguf threads flash_attention float32_cache");
  load(argv[1], std::stoi(argv[2]), std::stoi(argv[3]) != 0, std::stoi(argv[4]) != 0);
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << generate(line.c_str()) << '\n' << std::flush;
  }
}
#endif
