// Loads cuDNN into the BEAM by name, as XLA does, and asks it for its version.
#include <dlfcn.h>
#include <erl_nif.h>

#include <string>

static ERL_NIF_TERM version(ErlNifEnv* env, int, const ERL_NIF_TERM[]) {
  void* cudnn = dlopen(("libcudnn.so." + std::to_string(CUDNN_MAJOR)).c_str(), RTLD_NOW);
  void* function = cudnn ? dlsym(cudnn, "cudnnGetVersion") : nullptr;
  if (!function) {
    return enif_make_tuple2(env, enif_make_atom(env, "error"), enif_make_string(env, dlerror(), ERL_NIF_LATIN1));
  }
  return enif_make_tuple2(env, enif_make_atom(env, "ok"),
                          enif_make_uint64(env, reinterpret_cast<size_t (*)()>(function)()));
}

static ErlNifFunc functions[] = {{"version", 0, version, ERL_NIF_DIRTY_JOB_IO_BOUND}};

ERL_NIF_INIT(Elixir.CuDNN, functions, nullptr, nullptr, nullptr, nullptr)
