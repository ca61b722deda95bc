// Built twice, each time with a runtime of its own, as Python's extensions are. With RUNTIME set it
// is that runtime, whose cudaFree returns the number.
#ifdef RUNTIME
extern "C" int cudaFree(void* /*block*/) { return RUNTIME; }
extern "C" void __cudaRegisterFatBinary() {}
#else
extern "C" int cudaFree(void* block);
extern "C" int WhichRuntime() { return cudaFree(nullptr); }
#endif
