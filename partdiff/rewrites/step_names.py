"""The steps that causes and reports refer to. An engine that has one gives it this name."""

CONVERT_LAYOUT = "convert-layout"
TRANSPOSE_AROUND = "transpose-around"
FOLD_BATCH_NORM = "fold-batch-norm"
RESTORE_BATCH_NORM = "restore-batch-norm"
FOLD_CONSTANTS = "fold-constants"
