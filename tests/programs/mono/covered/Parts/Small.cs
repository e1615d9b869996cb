namespace Parts
{
    public static class Small
    {
        // Small enough to be inlined, which would lose its count.
        public static int Twice(int number) { return number * 2; } // hits 4
        public static int Half(int number) { return number / 2; } // hits 0
    }
}
