// Embind calls this form of sprintf() only to name a type that has no binding, and we pass none.
// The real one would add 2 KB to the download.
extern "C" int siprintf(char* /*text*/, const char* /*format*/, ...) { __builtin_trap(); }
