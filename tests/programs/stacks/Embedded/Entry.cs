using System;

namespace Embedded;

public static class Entry
{
    public static int Run(Func<int> park)
    {
        return park() + 1;
    }
}
