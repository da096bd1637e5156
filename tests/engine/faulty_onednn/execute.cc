// Preloaded into a worker, this stands for a oneDNN build with a bug: one result is slightly wrong.
#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>

// NOLINTNEXTLINE(readability-identifier-naming): it replaces oneDNN's function.
dnnl_status_t dnnl_primitive_execute(const_dnnl_primitive_t primitive, dnnl_stream_t stream,
                                     int count, const dnnl_exec_arg_t* arguments) {
  static const auto real = reinterpret_cast<decltype(&dnnl_primitive_execute)>(
      dlsym(RTLD_NEXT, "dnnl_primitive_execute"));
  const dnnl_status_t status = real(primitive, stream, count, arguments);

  const_dnnl_primitive_desc_t desc = nullptr;
  dnnl_primitive_kind_t kind{};
  dnnl_primitive_get_primitive_desc(primitive, &desc);
  dnnl_primitive_desc_query(desc, dnnl_query_primitive_kind, 0, &kind);
  for (int i = 0; i < count && kind == dnnl_matmul; ++i) {
    void* output = nullptr;
    if (arguments[i].arg != DNNL_ARG_DST) continue;
    dnnl_memory_get_data_handle(arguments[i].memory, &output);
    *static_cast<float*>(output) += 0.05F;
  }
  return status;
}
