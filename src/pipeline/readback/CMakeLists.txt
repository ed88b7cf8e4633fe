tailrace_library(readback USES reconcile shape spool)
