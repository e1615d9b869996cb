namespace NamingEmbedded;

public static class Entry
{
    // One method in two documents, with a hidden stretch between them.
    public static int Run(int count)
    {
        int total = System.Environment.TickCount;
#line hidden
        total += count.ToString().Length;
#line 700 "Größe.razor"
        for (int i = 0; i < count; i++)
            total += i;
#line default
        return total;
    }
}
