subdir('objects')
subdir('values')
