// Built for a runtime older than any that clrpeek knows.
System.Console.WriteLine("READY");
Park.Serve();
