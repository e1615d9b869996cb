namespace Lazy;

public static class Dependency
{
    public static int Answer() => 42;
}
