#include <stdlib.h>

void faults_store(int *address);
void faults_abort(void);

void faults_store(int *address)
{
    *address = 1;
}

void faults_abort(void)
{
    abort();
}
