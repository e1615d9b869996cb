// Five HTTP calls through a pool of two connections. The arguments are the server, the way to call
// it, and the path. A comment `cause: NAME` marks the line that waits in that case.
using System;
using System.Collections.Generic;
using System.Net;
using System.Net.Http;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

static class Fetcher
{
    static readonly List<WebResponse> unread = new List<WebResponse>();
    static readonly List<Task> calls = new List<Task>();
    static string server;

    static WebRequest Prepare(string path)
    {
        WebRequest request = WebRequest.Create(server + path);
        request.Proxy = null;
        request.Timeout = Timeout.Infinite;
        return request;
    }

    [MethodImpl(Park.NoInlining)]
    static void Fetch(string path)
    {
        WebResponse response = Prepare(path).GetResponse(); // cause: fetch
        lock (unread)
            unread.Add(response);
    }

    static async Task FetchAsync(string path)
    {
        (await Prepare(path).GetResponseAsync()).Close(); // cause: await
    }

    static async Task AskClient(HttpClient client, string path)
    {
        (await client.GetAsync(server + path)).Dispose(); // cause: client
    }

    static void Main(string[] arguments)
    {
        server = arguments[0];
        ServicePointManager.DefaultConnectionLimit = 2;
        var client = new HttpClient(new HttpClientHandler { UseProxy = false, MaxConnectionsPerServer = 2 })
            { Timeout = Timeout.InfiniteTimeSpan };
        for (int i = 0; i < 5; i++)
        {
            if (arguments[1] == "fetch")
                new Thread(() => Fetch(arguments[2])) { IsBackground = true }.Start();
            else
                calls.Add(arguments[1] == "await" ? FetchAsync(arguments[2]) : AskClient(client, arguments[2]));
            // Calls that start together starve Mono's thread pool for some seconds.
            Thread.Sleep(50);
        }
        Park.Ready();
        Park.Serve();
    }
}
