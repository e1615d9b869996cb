/* A library that differs from the other one only in its name. */
#define NAME apples
#include "spin.h"
