td_library(td_onnx USES td_base)
