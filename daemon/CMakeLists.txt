td_subfolders()
