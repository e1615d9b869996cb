executable('bare_pause', 'bare_pause.c')
