// Each XmlSerializer with a root attribute emits an assembly that is never unloaded.
using System;
using System.Xml.Serialization;

public class Invoice { public int Number; public string Customer; }

static class XmlAssemblies
{
    public static void Run()
    {
        for (int i = 0; i < 220; i++) new XmlSerializer(typeof(Invoice), new XmlRootAttribute("bill"));
        GC.Collect();
        Console.WriteLine("READY");
    }
}
