namespace Plugin;

/// <summary>Loaded into collectible contexts.</summary>
public class Widget
{
}
