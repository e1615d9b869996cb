// Each request makes an array so large that the collector has to map memory for it.
using System.Collections.Generic;

struct Brick
{
    public long weight;
}

static class Program
{
    static readonly List<Brick[]> walls = new List<Brick[]>();

    static void Main()
    {
        Park.Ready();
        Park.Serve(request =>
        {
            walls.Add(new Brick[int.Parse(request)]);
            return "built";
        });
    }
}
