static __attribute__((noipa)) unsigned count_up(unsigned rounds)
{
    volatile unsigned sum = 0;
    for (unsigned i = 0; i < rounds; i++)
        sum = sum * 31 + i;
    return sum;
}

unsigned NAME(unsigned rounds)
{
    volatile unsigned sum = count_up(rounds);
    return sum;
}
