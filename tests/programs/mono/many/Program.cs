using System;

/// <summary>As many small objects as the argument says, on Mono and on .NET alike.</summary>
public static class Program
{
    class Order
    {
        public Order previous;
        public string name;
        public int[] sizes;
        public object note;
    }

    static Order[] books = new Order[1000];

    static void Main(string[] arguments)
    {
        for (int i = 0, count = int.Parse(arguments[0]) / 4; i < count; i++)
        {
            books[i % books.Length] = new Order
            {
                previous = books[i % books.Length], name = new string('x', 1 + i % 12), sizes = new int[i % 5], note = i,
            };
        }
        Park.Ready();
        Park.Serve();
    }
}
