/* A library that differs from the other one only in its name. */
#define NAME onions
#include "spin.h"
