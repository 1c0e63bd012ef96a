// Ceres on a BAL file, with the JSON of the bundle_adjust example. The README says how to build it.
//
//   ceres FILE DENSE_SCHUR|SPARSE_SCHUR|ITERATIVE_SCHUR THREADS MAX_SOLVES
#include <ceres/ceres.h>
#include <ceres/rotation.h>
#include <sys/resource.h>

#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

struct Reprojection {
    double seen[2];

    template <class T>
    bool operator()(const T* camera, const T* point, T* residual) const {
        T frame[3];
        ceres::AngleAxisRotatePoint(camera, point, frame);
        for (int i = 0; i < 3; ++i) frame[i] += camera[3 + i];
        const T plane[2] = {-frame[0] / frame[2], -frame[1] / frame[2]};
        const T square = plane[0] * plane[0] + plane[1] * plane[1];
        const T scale = camera[6] * (1.0 + square * (camera[7] + square * camera[8]));
        for (int i = 0; i < 2; ++i) residual[i] = scale * plane[i] - seen[i];
        return true;
    }
};

int main(int argc, char** argv) {
    ceres::Solver::Options options;
    if (argc != 5 || !ceres::StringToLinearSolverType(argv[2], &options.linear_solver_type)) return 2;
    options.preconditioner_type = ceres::SCHUR_JACOBI;
    options.num_threads = std::stoi(argv[3]);
    options.max_num_iterations = std::stoi(argv[4]);

    std::ifstream file(argv[1]);
    size_t camera_count = 0, point_count = 0, observations = 0;
    file >> camera_count >> point_count >> observations;
    std::vector<double> cameras(9 * camera_count), points(3 * point_count);
    ceres::Problem problem;
    for (size_t index = 0; index < observations; ++index) {
        size_t camera, point;
        double x, y;
        if (!(file >> camera >> point >> x >> y)) return 1;
        problem.AddResidualBlock(
            new ceres::AutoDiffCostFunction<Reprojection, 2, 9, 3>(new Reprojection{{x, y}}), nullptr,
            &cameras.at(9 * camera), &points.at(3 * point));
    }
    for (double& value : cameras) file >> value;
    for (double& value : points) file >> value;
    if (!file) return 1;

    ceres::Solver::Summary summary;
    ceres::Solve(options, &problem, &summary);
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    std::printf("{\"initial_cost\": %.17g, \"final_cost\": %.17g, \"solves\": %d, "
                "\"linear_seconds\": %.9f, \"peak_bytes\": %ld}\n",
                summary.initial_cost, summary.final_cost, summary.num_linear_solves,
                summary.linear_solver_time_in_seconds, usage.ru_maxrss * 1024);
}
