td_library(td_model FOLDERS layers USES td_base td_kernels td_onnx td_pretrained)
td_subfolders()
