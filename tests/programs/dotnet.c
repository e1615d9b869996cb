/* The `dotnet` command for another CPU than the SDK's. NuGet has everything but this program, which
 * only hands its arguments to libhostfxr. */
int hostfxr_main(int argc, const char **argv);

int main(int argc, const char **argv)
{
    return hostfxr_main(argc, argv);
}
