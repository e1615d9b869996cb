static class Program
{
    static void Main()
    {
        System.Threading.ThreadPool.SetMinThreads(8, 8);
        Park.Ready($"[{Optimised.Cases.Suspend()}, {Debuggable.Cases.Suspend()}]");
        Park.Serve();
    }
}
