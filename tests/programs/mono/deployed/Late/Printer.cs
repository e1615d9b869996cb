namespace Late
{
    /// <summary>A published program lacks this assembly, and so asks its own resolver for it.</summary>
    public static class Printer
    {
        public static int Print(int copies, object label) => copies + label.GetHashCode();
    }
}
