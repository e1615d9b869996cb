cli_sources += files('cells.c', 'functions.c', 'items.c', 'statics.c', 'values.c')
